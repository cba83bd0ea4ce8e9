"""Input past a limit is refused by the real commands, under caps on CPU time and memory."""

import resource

import pytest
from miniatures import write
from PIL import Image
from workspaces import Lab

from noisylab.audit.api import train
from noisylab.datasets.user.listing import list_images
from noisylab.errors import NoisylabError

STATUS = ("noisylab", "status")
DRY_RUN = ("snakemake", "-n", "results/t.csv")


def refusal(lab, *command):
    def cap():
        resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
        resource.setrlimit(resource.RLIMIT_DATA, (1_500_000_000,) * 2)

    lab.env |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}  # Each thread reserves memory.
    output = lab.run(*command, ok=False, preexec_fn=cap)
    assert "Traceback" not in output and len(output) < 1500, output[:3000]
    return output


def numbers(count):
    return str(list(range(1, count + 1)))


def table(**keys):
    values = {"datasets": "[fashion_sample]", "noises": "[clean]", "methods": "[gce]"} | keys
    return "{" + ", ".join(f"{key}: {value}" for key, value in values.items()) + "}"


def tower(first, form, levels=12):
    """Anchors that each use the one before ten times."""
    later = (f"a{n}: &a{n} " + form % ", ".join([f"*a{n - 1}"] * 10) for n in range(1, levels))
    return "{" + ", ".join([f"a0: &a0 {first}", *later]) + "}"


EXPANDED, DEEP, RUNS = "limit of 1,000,000 characters", "limit of 50 levels", "the limit is 200,000"
NOISES = str([f"0.{n:03}y" for n in range(1, 1000)])
UNREADABLE = {
    "aliases": ("methods: {gce: " + tower("[x]", "[%s]") + "}", EXPANDED),
    "aliases of nothing under an unknown key": ("spare: " + tower("[]", "[%s]"), EXPANDED),
    "aliases as a key": ("? " + tower("[x]", "[%s]") + "\n: 1", EXPANDED),
    "merges": ("recipes: " + tower("{epochs: 1}", "{<<: [%s]}"), EXPANDED),
    "aliases of a long value": (f"preset: &a {'x' * 2000}\ntargets: [{'*a, ' * 20_000}]", EXPANDED),
    "a recursive alias": ("methods: &a {gce: *a}", DEEP),
    "a recursive merge": ("methods: &a {<<: *a}", DEEP),
    "nesting": ("methods: {gce: {q: " + "[" * 280 + "]" * 280 + "}}", DEEP),
    "unclosed nesting": ("preset: " + "[" * 500_000, DEEP),
    "nesting by aliases": ("a0: &a0 []\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}]\n" for n in range(500)), DEEP),
    "a million seeds": ("tables: {t: " + table(seeds=numbers(1_000_000)) + "}", "limit of 600,000 bytes"),
    "a long number": ("threads: 0x" + "f" * 100_000, "limit of 3,000 characters"),
    "many mistakes": ("tables: {t: " + table(noises=f"[{'x, ' * 50_000}]") + "}", "unknown noise 'x'"),
    "a large value in the message": ("preset: " + tower("[x]", "[%s]", 6), "should be 'demo'"),
}
UNPLANNABLE = {
    "one table": ("tables: {t: " + table(noises=NOISES, vary=f"{{epochs: {numbers(30_000)}}}") + "}", RUNS),
    "all tables": (
        f"tables:\n  t: &t {table(noises=NOISES)}\n" + "".join(f"  t{n}: *t\n" for n in range(100)) + "  u: "
        f"{table(seeds=numbers(100), noises=NOISES)}",
        RUNS,
    ),
    "bases": (
        "methods:\n  m0: {base: gce}\n" + "".join(f"  m{n + 1}: {{base: m{n}}}\n" for n in range(10_000)),
        "limit of 100",
    ),
}


@pytest.mark.parametrize("name", [*UNREADABLE, *(pytest.param(name, marks=pytest.mark.slow) for name in UNPLANNABLE)])
def test_params_past_a_limit(name, tmp_path):
    lab, (text, limit) = Lab(tmp_path), (UNREADABLE | UNPLANNABLE)[name]
    write(tmp_path / "params.yaml", text)
    output = refusal(lab, *STATUS)
    assert "params.yaml" in output and limit in output


@pytest.mark.slow
def test_snakemake_refuses_the_file_and_overrides_alike(tmp_path):
    lab = Lab(tmp_path)
    assert EXPANDED in refusal(lab, *DRY_RUN, "--config", "methods={gce: " + tower("[x]", "[%s]") + "}")
    assert DEEP in refusal(lab, *DRY_RUN, "--config", "targets=" + "[" * 100 + "]" * 100)
    write(tmp_path / "params.yaml", UNREADABLE["aliases"][0])
    assert EXPANDED in refusal(lab, *DRY_RUN)


@pytest.mark.slow
def test_label_noise_on_too_many_classes(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "photo.png")
    for number in range(8_000):
        write(tmp_path / "photos" / str(number) / "a.png", (tmp_path / "photo.png").read_bytes())
    write(tmp_path / "test.csv", "path,label\n0/b.png,0\n")
    Image.new("RGB", (8, 8), "white").save(tmp_path / "photos" / "0" / "b.png")
    mine = {"kind": "folder", "path": "photos", "test_labels": "test.csv"}
    lab = Lab(tmp_path, {"datasets": {"mine": mine}, "tables": {"t": {"datasets": ["mine"], "noises": ["0.2y"]}}})
    assert "photos has 8,000 classes, and the limit for label noise is 5,000" in refusal(lab, *DRY_RUN)


def link_to_each_other(root):
    for one in range(10):
        write(root / str(one) / "a.png", "")
        for other in set(range(10)) - {one}:
            (root / str(one) / f"to{other}").symlink_to(f"../{other}")


def link_twice_to_the_next(root):
    for one in range(30):
        write(root / str(one + 1) / "a.png", "")
        for name in "ab" if one else "":
            (root / str(one) / name).symlink_to(f"../{one + 1}")


@pytest.mark.slow
@pytest.mark.parametrize("link", [link_to_each_other, link_twice_to_the_next])
def test_links_that_multiply(link, tmp_path):
    link(tmp_path / "photos")
    output = refusal(Lab(tmp_path), "noisylab", "audit", "photos", "--out", "audit")
    assert "links in photos" in output and "limit of 20 paths" in output


def test_a_small_folder_may_be_linked_from_every_class(tmp_path):
    for name in "ab":
        write(tmp_path / "common" / f"{name}.png", "")
    for number in range(200):
        (tmp_path / "photos" / f"{number:03}").mkdir(parents=True)
        (tmp_path / "photos" / f"{number:03}" / "common").symlink_to("../../common")
    expected = [f"{number:03}/common/{name}.png" for number in range(200) for name in "ab"]
    assert list_images(tmp_path / "photos").paths == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("row", "count", "size", "limit"),
    [
        ("a,b\n", 1, 5_000_000_000, "limit of 1,000,000,000 bytes"),
        ("a,b\n", 10_000_001, None, "10,000,000 lines"),
        (",", 3_000_000, None, "line 2, is past the limit of 1,000,000 bytes"),
        ("a", 200_000, None, "line 2, has a cell past the limit of 131,072"),
    ],
)
def test_a_label_list_past_a_limit(row, count, size, limit, tmp_path):
    write(tmp_path / "photos" / "a.png", "")
    with write(tmp_path / "list.csv", "path,label\n" + row * count).open("ab") as file:
        file.truncate(size)
    output = refusal(Lab(tmp_path), "noisylab", "audit", "photos", "--labels", "list.csv", "--out", "audit")
    assert "list.csv" in output and limit in output


def plan_of(root, text):
    lab = Lab(root)
    write(root / "params.yaml", text)
    return lab.plan()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("epoch_scale: 1e308", "epoch_scale: .* limit of 1,000,000"),
        ("recipes: {dual: {epochs: 1" + "0" * 400 + "}}", "dual.epochs: .* 1000000"),
        ("recipes: {dual: {epoch_samples: 1e12}}", "dual.epoch_samples: .* 100000000"),
        ("recipes: {dual: {batch_size: 1e12}}", "dual.batch_size: .* 1000000000"),
        ("recipes: {dual: {widths: [8, 1000000]}}", "dual.widths: .* 8192"),
        (f"recipes: {{dual: {{widths: {numbers(101)}}}}}", "dual.widths: .* 100 items"),
        (f"recipes: {{dual: {{milestones: {[1] * 101}}}}}", "dual.milestones: .* 100 items"),
        ("recipes: {dual: {image_size: 100000}}", "dual.image_size: .* 4096"),
        ("tables: {table1: {members: 1000000}}", "table1.members: .* 1000"),
        ("tables: {table1: {vary: {members: [1000000]}}}", "vary.members: .* 1000"),
        ("methods: {dividemix: {loss_epochs: 1000000}}", "loss_epochs: .* 1000"),
        ("threads: 1000000", "threads: .* 4096"),
        ("workers: 1000000", "workers: .* 4096"),
    ],
    ids=lambda text: text[:40],
)
def test_a_setting_past_its_limit(text, message, tmp_path):
    with pytest.raises(NoisylabError, match=rf"params\.yaml: .*{message}"):
        plan_of(tmp_path, text)


def test_twenty_thousand_seeds_of_one_cell_are_planned(tmp_path):
    plan = plan_of(tmp_path, "tables: {t: " + table(seeds=numbers(20_000)) + "}")
    assert len(plan.runs(["t"])) == 20_000


def test_the_photo_command_refuses_too_many_epochs_before_it_reads_a_photo(tmp_path):
    with pytest.raises(NoisylabError, match="epochs is 1,000,001, and the limit is 1,000,000"):
        train(tmp_path / "absent", tmp_path / "model", epochs=1_000_001)
