"""One method's run on photos: its settings, which are a table run's, and its key."""

from pathlib import Path

from noisylab.audit.train.learners import Learner
from noisylab.audit.train.samples import Samples
from noisylab.audit.train.voting import Voters, find_voters
from noisylab.methods.contract import Method, resolve_settings
from noisylab.pipeline.keys.corrections import in_reach, matching
from noisylab.pipeline.keys.fingerprints import Code
from noisylab.pipeline.keys.units import id_of, library_id, make_key, token_of
from noisylab.pipeline.store.specs import plain
from noisylab.recipe import Recipe
from noisylab.training.data.feeds import Feed
from noisylab.training.loop import Data, Trainer
from noisylab.training.run_settings import MethodChoice, RunSettings
from noisylab.utils.mappings import flatten

ENSEMBLE = 3
"""How many networks a method gets that trains an ensemble."""


def code_changes(code: Code, *modules: str) -> tuple[list[str], list[str]]:
    """Of the code of `train` and these modules: the fingerprints of what a user has edited, and all corrections."""
    units = library_id("audit.model.training"), *map(id_of, modules)
    edited = [found for unit in units if (found := code.fingerprint(unit)) != token_of(unit)]
    return edited, [name for unit in units for name in in_reach(code, unit)]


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
        photos |= {"mirror": learner.mirror, "duplicates": learner.splits.duplicates}
        edited, candidates = code_changes(code, method.__module__)
        self.corrections = matching(candidates, flatten({"train": plain(self.settings), "photos": photos}))
        self.changes = edited + self.corrections + learner.scanner.reader.changes()
        """What sets its code apart from that of 0.1.0."""

    @property
    def key(self) -> str:
        learner = self.learner
        setting = [self.changes, learner.backbone.kind, learner.head_only, learner.mirror, plain(self.settings)]
        setting += [learner.classes, *(part.content for part in (learner.splits.train, *learner.splits.held.values()))]
        setting += [learner.splits.suspects.content] if len(learner.splits.suspects) else []
        return make_key([setting, self.samples.content])

    def trainer(self, validation: Feed | None) -> Trainer:
        feed = self.learner.feed(self.samples[self.learner.rows(self.samples.labels)])
        data = Data(len(self.learner.classes), feed, validation=validation)
        return Trainer.of(self.method, self.settings, data, self.learner.new_network)

    def passes(self, trainer: Trainer) -> int:
        """How often a network is trained on one sample."""
        epoch = trainer.recipe.epoch_samples or len(trainer.data.train)
        return len(trainer.schedule) * epoch * len(find_voters(trainer, self.title).networks)

    def train(self, trainer: Trainer, checkpoints: Path) -> Voters | None:
        """None if the run diverged."""
        reporter = self.learner.scanner.reporter
        if (checkpoint := checkpoints / self.key).exists():
            reporter.say(f"Resuming {self.title} from its checkpoint.")
        with reporter.bar(f"Epochs of {self.title}", len(trainer.schedule)) as update:
            trainer.run(checkpoint, lambda record: update(record["epoch"] + 1))
        return None if trainer.progress.diverged else find_voters(trainer, self.title)
