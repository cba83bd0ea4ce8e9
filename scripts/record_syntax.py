"""Record the package's modules as the shipped ones, so that edits to them change no key.

    python scripts/record_syntax.py

This is a promise that the edits change no result, or that a `Correction` covers each result that they change.
scripts/compare_release.py holds you to it. If you edited the code to try something, do not run this.

A new method or reader gets its permanent token. So does a new job whose row in units.json has an empty one.
"""

import argparse
import json

from noisylab.datasets.registry import FOLDER, PLUGGED, SOURCES
from noisylab.methods.registry import find_methods
from noisylab.pipeline.keys.fingerprints import RECORD, Code, present_syntax
from noisylab.pipeline.keys.units import ROWS, TABLE, id_of, token_of
from noisylab.utils.files import write_file, write_json


def give_tokens() -> None:
    units = {name for name, row in ROWS.items() if "token" in row}
    units |= {source.unit for source in (FOLDER, PLUGGED, *SOURCES.values())}
    units |= {id_of(method.__module__) for method in find_methods().values()}
    code = Code()
    for unit in (unit for unit in units if not token_of(unit)):
        ROWS.setdefault(unit, {"module": unit})["token"] = code.fingerprint(unit)
    lines = ",\n".join(f" {json.dumps(name)}: {json.dumps(row)}" for name, row in sorted(ROWS.items()))
    write_file(TABLE, f"{{\n{lines}\n}}\n")


if __name__ == "__main__":
    argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter).parse_args()
    give_tokens()
    write_json(RECORD, present_syntax())
