"""Compiles every Triton kernel, with the arguments that its op passes, for GPUs not present."""

import torch


def compile_instead(kernel, programs, *arguments, **constants):
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.runtime.jit import mangle_type

    signature = dict(zip(kernel.arg_names, map(mangle_type, arguments)))
    signature |= dict.fromkeys(constants, "constexpr")
    for architecture in (80, 90):
        source = triton.compiler.ASTSource(kernel, signature, constants)
        assert triton.compile(source, GPUTarget("cuda", architecture, 32)).asm["cubin"]
        print(kernel.__name__, f"sm_{architecture}")


if __name__ == "__main__":
    from morphoscale.ops.cuda import parabolic, pooling

    parabolic.launch = pooling.launch = compile_instead
    x = torch.rand(2, 3, 8, 8)
    _, winner = parabolic.parabolic_dilation(x, torch.ones(3), 2)
    parabolic.parabolic_dilation_backward(x, winner, 2)
    y, winner = pooling.window_dilation(x.bfloat16(), torch.zeros(3, 3, 3), 2, 1)
    pooling.window_dilation_backward(y, winner, [8, 8], 3, 2, 1)
    canvas, owner = pooling.place(y, winner, [8, 8], 3, 2, 1, 0.0)
    pooling.place_backward(canvas, winner, owner, 3, 2, 1)
