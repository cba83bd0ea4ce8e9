"""One method's run on photos: its settings, which are a table run's, and its key."""

from functools import partial

from noisylab.audit.train.learners import Learner
from noisylab.audit.train.samples import Samples
from noisylab.methods.contract import Method, resolve_settings
from noisylab.pipeline.keys.corrections import in_reach, matching
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.keys.units import id_of, library_id, make_key, token_of
from noisylab.pipeline.store.specs import plain
from noisylab.recipe import Recipe
from noisylab.training.data.feeds import Feed
from noisylab.training.data.hold_out import repeat_rare
from noisylab.training.loop import Data, Trainer
from noisylab.training.run_settings import MethodChoice, RunSettings
from noisylab.utils.mappings import flatten

ENSEMBLE = 3
"""How many networks a method gets that trains an ensemble."""


class PhotoRun:
    def __init__(
        self,
        title: str,
        method: type[Method],
        code: Code,
        learner: Learner,
        samples: Samples,
        recipe: Recipe,
        seed: int,
    ) -> None:
        self.title, self.method, self.learner, self.samples = title, method, learner, samples
        own = resolve_settings(method, method.Settings(), len(learner.classes))
        members = method.members(own, None, ENSEMBLE)
        self.settings = RunSettings(MethodChoice(method.name, own.keyed()), recipe.keyed(), members, seed, False)
        photos = {"head_only": learner.head_only, "backbone": learner.backbone.name, "blended": learner.blended}
        photos["mirror"] = learner.mirror
        units = library_id("audit.model.training"), id_of(method.__module__)
        edited = [found for unit in units if (found := code.fingerprint(unit)) != token_of(unit)]
        candidates = (name for unit in units for name in in_reach(code, unit))
        self.corrections = matching(candidates, flatten({"train": plain(self.settings), "photos": photos}))
        self.changes = edited + self.corrections + learner.scanner.reader.changes()
        """What sets its code apart from that of 0.1.0."""

    @property
    def key(self) -> str:
        learner = self.learner
        setting = [self.changes, learner.backbone.kind, learner.head_only, learner.mirror, plain(self.settings)]
        # The suspects count too, since they shape the head's features.
        setting += [learner.classes, *(part.content for part in (learner.splits.train, *learner.splits.held.values()))]
        return make_key([setting, self.samples.content])

    def trainer(self, validation: Feed | None) -> Trainer:
        feed = self.learner.feed(self.samples[repeat_rare(self.samples.labels)])
        data = Data(len(self.learner.classes), feed, validation=validation)
        return Trainer.of(self.method, self.settings, data, partial(self.learner.new_network, self.samples))
