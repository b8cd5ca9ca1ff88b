"""Preparing a corpus from directories of fonts, and sampling batches from it."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from fontTools.misc.transform import Offset, Transform
from fontTools.ttLib import TTCollection
from PIL import Image

from fontgen.errors import InputError
from fontgen.sources.face import Face
from fontgen_train.corpus.loader import load_batch
from fontgen_train.corpus.prepare import prepare_corpus
from fontgen_train.corpus.rasterization import rasterize_glyphs
from fontgen_train.corpus.sampler import BatchSpec, Sampler, is_held_out_char
from fontgen_train.corpus.store import Corpus
from tiny_training import (
    HANZI,
    HANZI_SUBSET,
    build_tiny_font,
    load_bundled_face,
    write_four_fonts,
    write_tiny_corpus,
)

TEN_HANZI = HANZI_SUBSET[:10]


@pytest.fixture
def source_path(tmp_path):
    build_tiny_font("sans-regular", HANZI_SUBSET, "Content").save(tmp_path / "content.ttf")
    return tmp_path / "content.ttf"


def get_chars_by_face_name(corpus):
    return {face.name: chars for face, chars in zip(corpus.faces, corpus.chars, strict=True)}


def test_every_font_format_is_read_and_unusable_fonts_are_reported(tmp_path, source_path):
    fonts = tmp_path / "字 体"
    (fonts / "deeper").mkdir(parents=True)
    ofl_notice = "Licensed under the SIL Open Font License"
    build_tiny_font(
        "kai-regular", TEN_HANZI, "A", licence=ofl_notice, empty_chars=HANZI_SUBSET[10:]
    ).save(fonts / "A.TTF")
    build_tiny_font("serif-bold", TEN_HANZI, "B", cff=True).save(fonts / "deeper" / "b.otf")
    collection = TTCollection()
    collection.fonts = [
        build_tiny_font(f"sans-{weight}", TEN_HANZI, "C", weight) for weight in ("light", "black")
    ]
    collection.save(fonts / "c.ttc")
    web_font = build_tiny_font("serif-light", TEN_HANZI, "D")
    web_font.flavor = "woff2"
    web_font.save(fonts / "d.woff2")
    nameless = build_tiny_font("serif-light", TEN_HANZI, "E")
    del nameless["name"]
    nameless.save(fonts / "nameless.ttf")
    build_tiny_font("kai-regular", "", "Blank", empty_chars=TEN_HANZI).save(fonts / "blank.ttf")
    (fonts / "junk.ttf").write_text("not a font")
    (fonts / "huge.ttc").write_bytes(b"ttcf\0\1\0\0\xff\xff\xff\xff")
    (fonts / "clipped.woff2").write_bytes((fonts / "d.woff2").read_bytes()[:300])
    (fonts / "._A.TTF").write_text("archiver metadata")
    (fonts / "OFL.txt").write_text(ofl_notice)

    messages = []
    prepare_corpus(
        tmp_path / "c",
        [fonts],
        [source_path],
        licence="Ours",
        hold_out=[],
        on_message=messages.append,
    )

    corpus = Corpus(tmp_path / "c")
    unlicensed_faces = [
        "Content Regular",
        "C light",
        "C black",
        "D Regular",
        "B Regular",
        "nameless",
    ]
    assert corpus.get_licences() == {"Ours": unlicensed_faces, "OFL-1.1": ["A Regular"]}
    assert set(corpus.chars) == {TEN_HANZI}
    skipped = [message for message in messages if message.startswith("Skipped")]
    unusable_files = ["blank.ttf", "clipped.woff2", "huge.ttc", "junk.ttf"]
    assert all(name in message for name, message in zip(unusable_files, skipped, strict=True))


def test_image_directory_is_read_as_face(tmp_path, source_path):
    image_directory = tmp_path / "fonts" / "Brush"
    image_directory.mkdir(parents=True)
    face, em_box = load_bundled_face("kai-regular"), Transform(0.2, 0, 0, -0.2, 0, 176)
    for index, char in enumerate(TEN_HANZI):
        name = char if index % 2 else f"uni{ord(char):04X}"
        Image.fromarray(255 - face.rasterize(char, em_box, 200)).save(
            image_directory / f"{name}.png"
        )
    (image_directory / f"{HANZI_SUBSET[20]}.png").write_text("not an image")
    Image.new("L", (9, 9)).save(image_directory / "cover.png")

    messages = []
    prepare_corpus(
        tmp_path / "c", [image_directory.parent], [source_path], on_message=messages.append
    )

    corpus = Corpus(tmp_path / "c")
    assert get_chars_by_face_name(corpus)["Brush"] == TEN_HANZI
    assert all(
        np.abs(corpus.read_sdf(1, char) - face.render_sdf(char)).mean() < 0.1 for char in TEN_HANZI
    )
    assert f"{HANZI_SUBSET[20]}.png" in "".join(messages) and "cover.png" in "".join(messages)


def test_size_limit_truncates_faces_to_stored_source_chars(tmp_path):
    build_tiny_font("sans-regular", HANZI[:120], "Content").save(tmp_path / "content.ttf")
    arguments = (
        tmp_path / "c",
        [write_four_fonts(tmp_path / "f", HANZI[:120])],
        [tmp_path / "content.ttf"],
    )
    prepare_corpus(*arguments, megabytes=1)
    assert 0.8e6 < (tmp_path / "c").stat().st_size <= 1e6
    source_chars, *chars_by_face = Corpus(tmp_path / "c").chars
    assert all(len(chars) > 30 and set(chars) <= set(source_chars) for chars in chars_by_face)
    with pytest.raises(InputError, match="Pass --megabytes 1 or more"):
        prepare_corpus(*arguments, megabytes=0.2)


def test_missing_fonts_or_unknown_family_raise_input_error(tmp_path, source_path):
    (tmp_path / "empty").mkdir()
    for fonts, options, message in (
        (tmp_path / "empty", {}, "No usable face"),
        (tmp_path / "absent", {}, "does not exist"),
        (source_path, {"hold_out": ["Other"]}, "family 'Other'"),
    ):
        with pytest.raises(InputError, match=message):
            prepare_corpus(tmp_path / "c", [fonts], [source_path], **options)
    assert not (tmp_path / "c").exists()


def test_each_script_is_centered_separately(tmp_path):
    hangul, hanzi = "각난담록문방설읍절칸", TEN_HANZI
    sdfs = dict(rasterize_glyphs(load_bundled_face("sans-regular"), hanzi + hangul))
    for chars in (hanzi, hangul):
        foreground_columns = [np.flatnonzero((sdfs[char] > 0).any(0)) for char in chars]
        centers = [(columns[0] + columns[-1]) / 2 for columns in foreground_columns]
        assert np.median(centers) == pytest.approx(63.5, abs=1)
    build_tiny_font("sans-regular", hanzi, "Low", transform=Offset(-40, -90)).save(
        tmp_path / "low.ttf"
    )
    for char, sdf in rasterize_glyphs(Face(tmp_path / "low.ttf"), hanzi):
        assert np.abs(sdf - sdfs[char]).mean() < 0.05


def test_batches_exclude_held_out_families_and_chars(tmp_path):
    corpus = Corpus(write_tiny_corpus(tmp_path))
    sampler = Sampler(corpus)
    batch = load_batch(sampler, BatchSpec(40, 6), "seed")
    assert len(corpus.get_faces_with_role("held-out")) == 1
    assert set(batch.face_labels.tolist()) == {0, *corpus.get_faces_with_role("train")}
    chars = [[sampler.labels.chars[label] for label in row] for row in batch.char_labels]
    assert (
        set().union(*chars)
        == {char for char in HANZI_SUBSET if not is_held_out_char(char)}
        != set(HANZI_SUBSET)
    )
    assert np.array_equal(
        batch.targets[7, 2, 0], corpus.read_sdf(int(batch.face_labels[7]), chars[7][2])
    )
    assert batch.sources.equal(load_batch(Sampler(corpus), BatchSpec(40, 6), "seed").sources)
    with pytest.raises(InputError, match="shares 60 characters"):
        sampler.validate_batch_spec(BatchSpec(1, 60))


def test_invalid_corpus_file_raises_input_error(tmp_path):
    path = write_tiny_corpus(tmp_path)
    (tmp_path / "truncated").write_bytes(path.read_bytes()[:100_000])
    (tmp_path / "text").write_text("words " * 100)
    for name in ("truncated", "text", "absent"):
        with pytest.raises(InputError, match="not a prepared corpus"):
            Corpus(tmp_path / name)
    assert not (tmp_path / "absent").exists()
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer format"):
        Corpus(path)
