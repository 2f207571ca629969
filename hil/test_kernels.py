"""Kernels of each kind on the board: against the host, and against answers worked out on paper."""

from pytest import approx

from mcufit import Call, Status


def test_the_board_gives_the_hosts_bits(mcufit_hil, spec):
    assert mcufit_hil(spec).calls > 0


def test_a_window_follows_a_ramp_wherever_it_lies_in_memory(device):
    ramp = device("ramp")
    samples = [100 + 2 * step for step in range(8)]

    reading = ramp.call("fit", samples)
    assert reading.values == approx({"level": 114, "rate": 8}, abs=0.01)
    for reply in ramp.runner.run([Call("fit", (samples,), skew=skew) for skew in (1, 2, 3)]):
        assert reply.values == tuple(reading.fields.values())


def test_a_bad_sample_is_refused_and_leaves_the_result_alone(device):
    reading = device("ramp").call("fit", [100] * 7 + [4096])
    assert (reading.status, reading.fields) == (Status.BAD_SAMPLE, {})


def test_an_online_fit_keeps_its_state_on_the_board(device):
    gain = device("gain")
    gain.call("init")
    assert gain.call("solve").status == Status.NOT_READY
    for x in (10, 200, 50, 700):
        assert gain.call("push", {"x": x}, 3 * x + 7).status == Status.OK
    assert gain.call("solve").status == Status.OK
    assert gain.call("predict", {"x": 100}).values["prediction"] == approx(307, abs=0.5)


def test_a_trained_curve_is_read_between_its_points(device):
    assert device("square").call("predict", {"x": 250}).values["prediction"] == approx(62.5, abs=0.01)
