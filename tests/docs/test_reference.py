"""The reference pages say what the code says, and nothing that a user can set goes unexplained."""

import write_reference


def test_the_pages_are_up_to_date():
    stale = [path.name for path, text in write_reference.pages().items() if path.read_text("utf-8") != text]
    assert not stale, "run: python scripts/write_reference.py"


def test_every_setting_of_params_is_explained():
    models = write_reference.SECTIONS.values()
    assert [name for model in models for name, field in model.model_fields.items() if not field.description] == []


def test_every_attribute_of_a_result_is_explained():
    found = {result.__name__: write_reference.attributes(result) for result in write_reference.RESULTS}
    assert {"accuracy", "mistakes"} <= found["Evaluation"].keys() and {"summary", "history"} <= found[
        "LoadedRun"
    ].keys()
    assert [(result, name) for result, own in found.items() for name, text in own.items() if not text] == []
