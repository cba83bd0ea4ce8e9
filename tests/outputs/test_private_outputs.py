"""What names or shows a user's photos stays out of Git, and the thumbnails away from other users."""

import stat
import subprocess

from noisylab.audit import api


def test_git_takes_the_model_and_the_users_files_but_nothing_about_the_photos(kit, tiny, tmp_path):
    photos, repository = kit.fill(tmp_path / "photos", {"red": 3, "blue": 3}), tmp_path / "repository"
    report = api.audit(photos, repository / "audit", **tiny).report
    api.train(photos, repository / "model", **tiny | {"head_only": True, "epochs": 1, "method": "ce"})
    assert stat.S_IMODE(report.stat().st_mode) == 0o600
    for name in ("notes.txt", "report.earlier.html"):
        (repository / "audit" / name).write_text("text")
    for command in (["init"], ["add", "-A"], ["ls-files"]):
        listed = subprocess.run(["git", *command], cwd=repository, check=True, capture_output=True, text=True).stdout
    assert listed.split() == ["audit/notes.txt", "audit/summary.json", "model/model.json", "model/model.safetensors"]


def test_a_users_gitignore_stays(kit, tiny, tmp_path, capsys):
    photos = kit.fill(tmp_path / "photos", {"red": 3, "blue": 3})
    (tmp_path / "audit").mkdir()
    (own := tmp_path / "audit/.gitignore").write_text("*.log\n")
    api.audit(photos, own.parent, **tiny | {"quiet": False})
    assert own.read_text() == "*.log\n" and ".gitignore was not changed" in capsys.readouterr().err
