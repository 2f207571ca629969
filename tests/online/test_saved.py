"""A model as bytes."""

import struct
import zlib

import pytest

import mcufit
from mcufit.kernel import Call, Status
from tests.online.specs import METER, line, on_host, predict, session

ROWS = [(0, 10), (1, 12), (4, 18)]
SPEC = line({"total": 5}, ["prediction"])


def saved(spec=SPEC):
    size = mcufit.load(spec).facts["model_bytes"]
    return bytes(on_host(spec, [*session(ROWS), Call("model_save", results=size)])[1][-1].values)


def load(data):
    return Call("model_load", (tuple(data), len(data)))


def test_the_layout_is_as_documented():
    data = saved()
    tag, version, _, rows, b0, b1, checksum = struct.unpack("<3sB8siiiI", data)
    assert (tag, version, rows, checksum) == (b"MCF", 1, 3, zlib.crc32(data[:-4]))
    assert (b0 / 2**4, b1 / 2**16) == (10 + 2 * 2048 - 2048, 2)


def test_bytes_saved_by_the_first_version_still_load():
    """If this fails, calibrations in the field are lost: keep the old layout loadable, or raise the version."""
    data = bytes.fromhex("4d43460103841d2a60f5420c03000000a0800000000002001fe5ade9")
    kernel, (*_, loaded, reply) = on_host(SPEC, [Call("model_clear"), load(data), predict([100])])
    assert loaded.status == Status.OK and reply.values[0] * kernel.outputs[0].scale == 210


def test_erased_zeroed_short_or_damaged_bytes_are_refused_and_leave_the_model():
    data = saved()
    flipped = [
        bytes(b ^ (1 << bit % 8) * (i == bit // 8) for i, b in enumerate(data)) for bit in range(8 * len(data))
    ]
    wrong = [b"\xff" * len(data), bytes(len(data)), data[:-1], b"", *flipped]
    calls = [*session([(0, 7), (1, 7)], [9]), *map(load, wrong), predict([9])]
    _, replies = on_host(SPEC, calls)
    assert {reply.status for reply in replies[6:-1]} == {Status.BAD_MODEL}
    assert replies[-1] == replies[5] and replies[5].status == Status.OK


@pytest.mark.parametrize(
    "change",
    [
        {"name": "other"},
        {"signal": {"range": [0, 4095], "scale": 2}},
        {"signal": {"range": [0, 4095], "offset": 1}},
        {"inputs": {"x": {"range": [1, 4096]}}},
        {"inputs": {"x": {"range": [0, 4095], "unit": "V"}}},
        {"online": {"samples": 5}},
        {"model": {"ridge": 1}},
    ],
    ids=str,
)
def test_another_specs_bytes_are_refused(change):
    assert on_host(SPEC | change, [load(saved())])[1][0].status == Status.BAD_MODEL


@pytest.mark.parametrize(
    "change",
    [{"optimize": "size"}, {"outputs": {"y": "prediction"}}, {"online": {"total": 5, "min_samples": 4}}],
    ids=str,
)
def test_an_edit_that_keeps_the_meaning_keeps_the_bytes(change):
    assert on_host(SPEC | change, [load(saved())])[1][0].status == Status.OK


def test_how_fading_sums_are_kept_is_no_part_of_a_new_identity(monkeypatch):
    spec = line({"forgetting": "0.9"}, {"y": "prediction", "fit": "r_squared()"})
    before = mcufit.load(spec), saved(spec)
    monkeypatch.setattr("mcufit.fits.online.sums.DECAY_ERROR", 2**40)
    assert mcufit.load(spec).facts["widest_sum_bits"] > before[0].facts["widest_sum_bits"]
    assert on_host(spec, [load(before[1])])[1][0].status == Status.OK


def test_an_empty_model_is_not_saved():
    (_, reply) = on_host(METER, [Call("model_clear"), Call("model_save", results=32)])[1]
    assert (reply.status, reply.values) == (Status.NOT_READY, ())
