import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import gramian
from gramian.io.gallery_file import edit_gallery

pytestmark = pytest.mark.filterwarnings("ignore:The gallery and its verifier have seen too few")

CENTRES = 10 * np.random.default_rng(0).normal(size=(40, 8))
NAMES = ["007", "7", "=Ann", "Zoë Quux", *(f"p{number}" for number in range(4, 40))]
QUICK = "--method euclidean"


def samples(people, seed):
    return CENTRES[people] + 0.1 * np.random.default_rng(seed).normal(size=(len(people), 8))


def write_table(path, people, seed=1, named=True):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        rows = zip(samples(people, seed), people, strict=True)
        csv.writer(file).writerow([*"abcdefgh", *["who"] * named])
        csv.writer(file).writerows([*row, *[NAMES[person]] * named] for row, person in rows)


def column(result, name="prediction"):
    return [row[name] for row in csv.DictReader(result.lines)]


def counts(path="g"):
    gallery = gramian.load(path)
    return dict(zip(gallery.names_, gallery.counts_, strict=True))


@pytest.fixture
def staff(run):
    write_table("staff.csv", list(range(30)) * 4)
    run(f"enroll staff.csv -o g {QUICK}")
    return Path("g").read_bytes()


def test_identify_names_the_enrolled_as_written_and_no_stranger(run, staff):
    X = np.vstack([samples([1, 0, 2, 3], seed=2), -5 * CENTRES[:1]])
    np.savez("probes.npz", X=X)
    result = run("identify g probes.npz --top 2")
    assert column(result) == ["7", "007", "'=Ann", "Zoë Quux", ""]
    assert result.lines[0] == "prediction,distance,match_1,distance_1,match_2,distance_2"
    assert all(column(result, "match_1"))
    assert column(run("predict g probes.npz")) == column(result)
    assert [name or "" for name in gramian.load("g").identify(X)][:2] == column(result)[:2]
    assert "Zoë Quux" in run("inspect g").out


def test_adding_refits_the_verifier_and_meets_names_from_other_formats(run, staff):
    threshold = gramian.load("g").verifier_.threshold_
    np.savez("more.npz", X=samples([1, 35], seed=3), y=[7.0, 35.0])
    write_table("one.csv", [36, 36], named=False)
    run("enroll more.npz -o g")
    run("enroll one.csv -o g --name Bo")
    assert [counts()[name] for name in ("7", "007", "35", "Bo")] == [5, 4, 1, 2]
    assert gramian.load("g").verifier_.threshold_ != threshold


def test_the_same_command_again_changes_nothing(run, staff):
    assert "left out 120 samples" in run(f"enroll staff.csv -o g {QUICK}").err
    assert Path("g").read_bytes() == staff
    threshold = gramian.load("g").threshold_
    run("enroll staff.csv -o g --fpir 0.5")
    assert gramian.load("g").threshold_ > threshold


def test_a_gallery_from_python_keeps_its_numbers_as_names(run):
    people = list(range(30)) * 4
    verifier = gramian.PairVerifier("euclidean", far=0.2).fit(samples(people, 1), people)
    gramian.save(gramian.Gallery(verifier, 0.5).enroll(samples(people, 1), people), "g")
    np.savez("more.npz", X=samples([7, 35], seed=3), y=["7", "35"])
    run("enroll more.npz -o g")
    run("remove g 0")
    assert counts() == {**dict.fromkeys(range(1, 30), 4), 7: 5, 35: 1}
    assert column(run("identify g more.npz")) == ["7", "35"]


def test_a_verifier_from_other_people_or_from_a_file(run, staff):
    write_table("one.csv", [36, 36], named=False)
    for _ in range(2):
        run(f"enroll one.csv -o trained --name Bo --train staff.csv {QUICK}")
        run("enroll one.csv -o borrowed --name Bo --verifier g")
    assert counts("trained") == counts("borrowed") == {"Bo": 2}
    gramian.save(gramian.load("g").verifier_, "verifier")
    assert "euclidean" in run("inspect verifier").out
    assert "gramian verify" in run("predict verifier one.csv", status=2).err


def test_a_given_verifier_is_not_refitted_and_remove_says_what_it_keeps(run, staff):
    write_table("two.csv", [36, 36, 37, 37])
    run("enroll two.csv -o borrowed --verifier g")
    run("enroll staff.csv -o borrowed")
    assert "likeness" not in run("remove borrowed p36").err
    assert "make the gallery again" in run("remove borrowed p5").err
    assert gramian.load("borrowed").verifier_.threshold_ == gramian.load("g").verifier_.threshold_


def test_a_removal_leaves_the_file_of_a_gallery_that_never_held_the_person(run):
    rows, names = samples(list(range(20)) * 4, seed=1), np.tile(np.arange(20), 4)
    np.savez("all.npz", X=rows, y=names)
    np.savez("rest.npz", X=rows[names != 7], y=names[names != 7])
    run("enroll all.npz -o g")
    run("enroll rest.npz -o never")
    assert "likeness" not in run("remove g 7").err
    assert Path("g").read_bytes() == Path("never").read_bytes()


def test_the_summary_says_why_nobody_is_named(run):
    write_table("two.csv", [4, 4, 5, 5])
    run("enroll two.csv -o g")
    run("remove g p5")
    assert "Nobody is named, since one identity" in run("inspect g").out
    assert column(run("identify g two.csv")) == [""] * 4
    answers = json.loads(run("verify g two.csv two.csv --json").out)
    assert (answers["threshold"], answers["pairs"][0]["same"]) == (None, False)
    assert "Nobody" not in run("enroll two.csv -o g").out
    assert column(run("identify g two.csv")) == ["p4", "p4", "p5", "p5"]


def test_verify_row_by_row_and_one_against_many(run, staff):
    for name, people in {"a": [35, 36], "b": [35, 37], "one": [37]}.items():
        np.savez(name, X=samples(people, seed=len(name) + people[-1]))
    answers = json.loads(run("verify g a.npz b.npz --json").out)
    assert [pair["same"] for pair in answers["pairs"]] == [True, False]
    near, far = answers["pairs"]
    assert near["distance"] <= answers["threshold"] < far["distance"]
    assert near["probability"] > far["probability"]
    rows = [line.split()[:3] for line in run("verify g one.npz b.npz").lines[1:]]
    assert rows == [["0", "0", "different"], ["0", "1", "same"]]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("enroll staff.csv -o g --method plda --far 0.1", "--method, --far"),
        ("enroll staff.csv -o g --train staff.csv", "another --train"),
        ("enroll staff.csv -o g --name Bo", "names of their own"),
        ("enroll bare.npz -o g", "--name NAME"),
        ("enroll bare.npz -o new --name Bo", "--train DATA"),
        ("enroll narrow.npz -o g", "3 features"),
        ("enroll staff.csv -o new --far 5", "between 0 and 1"),
        ("enroll staff.csv -o bare.npz", "not a Gramian model"),
        ("enroll staff.csv -o svm", "not a gallery"),
        ("remove g 7 nobody", "nobody named 'nobody'"),
        ("identify g bare.npz -o g", "also an input"),
        ("identify svm bare.npz", "not a gallery"),
        ("verify svm bare.npz bare.npz", "cannot compare"),
        ("verify g bare.npz staff.csv", "as many of each"),
    ],
)
def test_a_mistake_is_named_and_changes_no_file(run, staff, command, cause):
    np.savez("bare.npz", X=CENTRES)
    np.savez("narrow.npz", X=CENTRES[:2, :3], y=[1, 2])
    gramian.save(gramian.SVC().fit(CENTRES[:2], [0, 1]), "svm")
    before = {path: path.read_bytes() for path in Path().glob("[!.]*")}
    assert cause in run(command, status=2).err
    assert {path: path.read_bytes() for path in Path().glob("[!.]*")} == before


def test_removal_leaves_no_trace(run, staff):
    held = gramian.load("g")._held()
    run("remove g p17 007")
    content = Path("g").read_bytes()
    for point, owner in zip(held.points, held.owners, strict=True):
        assert (point.tobytes() in content) == (held.names[owner] not in ("p17", "007"))
    spellings = [b"p17", "p17".encode("utf-32-le")]
    assert any(name in staff for name in spellings)
    assert not any(name in content for name in spellings)
    assert "7" in counts()


@pytest.mark.skipif(sys.platform == "win32", reason="POSIX permissions")
def test_a_new_gallery_is_private_and_later_permissions_stay(run, staff):
    assert Path("g").stat().st_mode & 0o777 == 0o600
    Path("g").chmod(0o640)
    run("remove g 7")
    assert Path("g").stat().st_mode & 0o777 == 0o640


def test_an_interrupted_edit_changes_nothing(staff):
    def edit(interrupt):
        with edit_gallery("g") as gallery:
            gallery.remove("7")
            if interrupt:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        edit(interrupt=True)
    assert Path("g").read_bytes() == staff
    edit(interrupt=False)
    assert "7" not in counts()


WRITER = """
import os, sys
from gramian.studies.enrolment import Setup, enroll
print(flush=True)
sys.stdin.readline()
for source in sys.argv[1:]:
    enroll("g", source, setup=Setup(method="euclidean"))
os.fsync = lambda file: os._exit(9)
enroll("g", "last.csv")
"""


def test_processes_that_race_to_make_a_gallery_and_then_die_lose_nothing(run):
    groups = [range(15), range(15, 30), *([person] for person in range(30, 38))]
    for number, people in enumerate(groups):
        write_table(f"{number}.csv", list(people) * 4)
    write_table("last.csv", [39])
    writers = [
        subprocess.Popen(
            [sys.executable, "-c", WRITER, *(f"{number}.csv" for number in range(first, 10, 2))],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        for first in (0, 1)
    ]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    for writer in writers:
        assert writer.wait(100) == 9
        writer.stdout.close()
    assert counts() == dict.fromkeys(NAMES[:38], 4)
    assert list(Path().glob("*.tmp"))
    run("remove g 7")
    assert not list(Path().glob("*.tmp"))


def test_a_gallery_of_pictures(run):
    rng = np.random.default_rng(0)
    for person in range(13):
        face = np.kron(rng.integers(200, size=(8, 8, 3)), np.ones((4, 4, 1)))
        for number in range(4):
            folder = Path("guest" if person == 12 else "door" if number == 3 else f"all/{person}")
            folder.mkdir(parents=True, exist_ok=True)
            pixels = (face + rng.integers(9, size=face.shape)).astype(np.uint8)
            Image.fromarray(pixels).save(folder / f"{person:02}_{number}.png")
    run(f"enroll all -o g {QUICK}")
    assert "left out 36 samples" in run("enroll all -o g").err
    result = run("identify g door")
    assert column(result) == list(map(str, range(12)))
    assert column(result, "file")[0] == str(Path("door/00_3.png"))
    run("enroll guest/12_0.png guest/12_1.png --name Guest -o g")
    assert column(run("identify g guest/12_2.png")) == ["Guest"]
    assert " same " in run("verify g guest/12_2.png guest/12_3.png").out
    for number in range(2):
        photo = np.full((96, 96, 3), 230, np.uint8)
        photo[32:64, 32:64] = Image.open(f"all/{number}/{number:02}_0.png")
        Image.fromarray(photo).save(f"wide{number}.png")
    result = run("verify g wide0.png wide1.png")
    assert " different " in result.out
    assert "Crop" in result.err
    assert column(run("identify g wide0.png --top 1"), "match_1") == [""]
    assert "also an input" in run("identify g door -o door/00_3.png", status=2).err
