"""Online solves on the meter files, on the host: failed certificates, and the error beside float32's."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from cffi import FFI
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.cells import kernel_of
from benchmarks.meters import FILES, FORGETTING, TERMS, WINDOW, lagged_rows, peers_source, plane
from benchmarks.report import Report, Selection, Target
from mcufit.toolchain.compilers import host_compiler

Array = Any
_FIRST_SCORED = 1000  # RLS has forgotten its start by then
_STREAM = """
#include "plane.c"
/* After each row: the forecast at the next, by mcufit and by its peer, and whether the certificate failed. */
void stream(const uint16_t (*rows)[M + 1], size_t count, double *ours, double *theirs, uint8_t *failed)
{
    static sliding_t sliding;
    static rls_t rls;
    static plane_state_t state;
    static plane_model_t model;
    plane_inputs_t inputs;
    plane_result_t result;
    float theta[M + 1];
    plane_init(&state);
    rls_init(&rls);
    for (size_t i = 0; i + 1 < count; i++) {
        __builtin_memcpy(&inputs, rows[i], sizeof inputs);
        plane_push(&state, &inputs, rows[i][M]);
        plane_status_t status = plane_solve(&state, &model);
#ifdef PLANE_UNDECIDED
        plane_solution_t solution;
        failed[i] = (status != PLANE_NOT_READY) && (plane_solve_certified(&state, &solution) != PLANE_OK);
#endif
        __builtin_memcpy(&inputs, rows[i + 1], sizeof inputs);
        status = (status == PLANE_OK) ? plane_predict(&model, &inputs, &result) : status;
        ours[i] = (status == PLANE_OK) ? result.prediction * PLANE_PREDICTION_SCALE : __builtin_nan("");
#ifdef PLANE_SAMPLES
        sliding_push(&sliding, rows[i]);
        sliding_solve(&sliding, theta);
#else
        rls_step(&rls, rows[i], theta);
#endif
        theirs[i] = theta[M];
        for (int j = 0; j < M; j++) theirs[i] += (double)theta[j] * scaled(rows[i + 1][j]);
        theirs[i] = 2048 + 2048 * theirs[i];
    }
}
"""


def _forecasts(rows: Array, is_window: bool) -> Array:
    """numpy's, in double precision, from row `_FIRST_SCORED` on."""
    table = np.insert(rows - rows.mean(axis=0).round(), 0, 1, axis=1)
    sums = table[:, :, None] * table[:, None, :]
    if is_window:
        sums[63:] = sliding_window_view(sums, 64, axis=0).sum(axis=-1)
    else:
        for row in range(1, len(sums)):
            sums[row] += 0.99 * sums[row - 1]
    sums = sums[_FIRST_SCORED:-1]
    theta = np.linalg.solve(sums[:, :-1, :-1], sums[:, :-1, -1:])[..., 0]
    return (theta * table[_FIRST_SCORED + 1 :, :-1]).sum(axis=1) + rows[:, -1].mean().round()


def _played(terms: int, online: Any, rows: Array) -> tuple[Array, Array, Array]:
    ffi, found = FFI(), (np.zeros(len(rows) - 1), np.zeros(len(rows) - 1), np.zeros(len(rows) - 1, np.uint8))
    ffi.cdef("void stream(void *rows, size_t count, void *ours, void *theirs, void *failed);")
    files = kernel_of(plane(terms, online)).files
    source = peers_source(terms) + _STREAM.replace('#include "plane.c"', files["plane.c"])
    with TemporaryDirectory(prefix="mcufit-") as folder:
        flags = ["-O1", "-ffp-contract=off", "-shared", "-fPIC"]
        library = host_compiler().build({"plane.h": files["plane.h"], "s.c": source}, flags, Path(folder, "s.so"))
        ffi.dlopen(str(library)).stream(ffi.from_buffer(rows), len(rows), *map(ffi.from_buffer, found))
    return found


def _figure(counts: float) -> str:
    return f"{counts:,.0f}" if counts >= 10 else f"{counts:.2g}"


def run(selection: Selection) -> Report:
    table: list[tuple[object, ...]] = []
    solves, failures, latest, worst = 0, 0, 0, 0.0
    for label in (each for each in FILES if not selection.specs or each in selection.specs):
        for fit, online in (("window", WINDOW), ("forgetting", FORGETTING)):
            for terms in TERMS:
                ours, theirs, failed = _played(terms, online, rows := lagged_rows(label, terms))
                exact = _forecasts(rows, fit == "window")
                own, other = (np.abs(each[_FIRST_SCORED:] - exact) for each in (ours, theirs))
                other = np.nan_to_num(other, nan=np.inf, posinf=np.inf)
                figures = map(_figure, (own.max(), np.median(other), other.max()))
                table.append((label, fit, terms, int(failed.sum()), *figures))
                bound = float(kernel_of(plane(terms, online)).outputs[0].max_error)
                solves, failures = solves + len(rows) - terms, failures + int(failed.sum())
                latest = max(latest, int(np.flatnonzero(failed).max(initial=-1)) + 1)
                worst = float(np.maximum(worst, own.max() / bound))
    counted = f"{failures} of {solves:,}" + f", all within the first {latest} rows" * bool(failures)
    targets = [
        Target(
            "No certificate fails on the meter files", counted, not failures, f"Certificates failed: {counted}."
        ),
        Target("Every forecast on the meter files is within its bound", f"{worst:.2f} of it at worst", worst <= 1),
    ]
    header = ("File", "Fit", "Terms", "Failed certificates", "mcufit, worst", "float32, median", "float32, worst")
    return Report("Online solves on meter data: errors in counts", header, table, targets)
