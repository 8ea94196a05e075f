import re

import llvmlite.binding as llvm
import numba
import numpy as np
import pytest

from syntaxlens.core.simd import claim, exp, load, prefetch, splat, store, total, transposed


@numba.njit(_nrt=False)  # reference counting is compiled for the host
def every_intrinsic(values, counter):
    prefetch(values, 0)
    x = load(values, 8 * claim(counter))
    powers = exp(x)
    store(values, 0, powers)
    return total(transposed((x, x, x, x, x, x, x, x * splat(2.0) - x + x))[1])


def test_exp_is_accurate_and_bounded():
    inputs = np.array([-1e30, -41, -3.3, 0, 0.35, 17, 41, 1e4], np.float32)
    values = inputs.copy()
    assert every_intrinsic(values, np.zeros(1, np.int64)) == -41 * 9
    np.testing.assert_allclose(
        values, np.clip(np.exp(inputs.clip(-99, 99), dtype=float), 2.0**-60, 2.0**60), rtol=4e-6
    )


def test_the_intrinsics_compile_to_neon_for_arm():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    try:
        machine = llvm.Target.from_triple("aarch64-unknown-linux-gnu").create_target_machine()
    except RuntimeError:
        pytest.skip("this llvmlite was built without the ARM back end")
    every_intrinsic(np.zeros(8, np.float32), np.zeros(1, np.int64))
    code = every_intrinsic.inspect_llvm(every_intrinsic.signatures[0])
    assert "llvm.x86" not in code
    module = llvm.parse_assembly(re.sub(r"^target .*", "", code, flags=re.M))
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    assert re.search(r"fmla\s+v\d+\.4s", machine.emit_assembly(module))
