"""On the path of a convpipe process, this gives it a GPU's defaults on the CPU: XLA, 16 bits and TF32's rounding.

EMULATED_CAPABILITY is the GPU's generation. The operations of a training step that have no GPU kernel are written to
the file that EMULATED_REPORT names. With EMULATED_TF32 set, convpipe cannot turn TF32 off.
"""

import os
import sys


def round_like_tf32(module, name, operands):
    import tensorflow as tf

    original = getattr(module, name)

    def rounded(x):
        x = tf.convert_to_tensor(x)
        if x.dtype != tf.float32 or not tf.config.experimental.tensor_float_32_execution_enabled():
            return x
        ten_bits = tf.bitcast(tf.bitwise.bitwise_and(tf.bitcast(x, tf.int32) + 2**12, -(2**13)), tf.float32)
        return x + tf.stop_gradient(ten_bits - x)

    def call(*given, **named):
        named |= {key: rounded(named[key]) for key in operands if key in named}
        return original(*map(rounded, given[:2]), *given[2:], **named)

    setattr(module, name, call)


def without_gpu_kernel(graph):
    """XLA makes its own kernels, so compiled functions are not looked into."""
    from tensorflow.python.framework import kernels

    def fits(kernel, node):
        return kernel.device_type in ("GPU", "DEFAULT") and all(
            node.attr[one.name].type in one.allowed_values.list.type
            for one in kernel.constraint
            if node.attr[one.name].type
        )

    functions, missing = {one.signature.name: one for one in graph.library.function}, set()
    waiting = list(graph.node)
    while waiting:
        node = waiting.pop()
        if "_XlaMustCompile" in node.attr and node.attr["_XlaMustCompile"].b:
            continue
        called = [value.func.name for value in node.attr.values() if value.func.name]
        waiting += [inner for name in called if name in functions for inner in functions.pop(name).node_def]
        if not called and not any(fits(one, node) for one in kernels.get_registered_kernels_for_op(node.op).kernel):
            types = sorted({value.type for value in node.attr.values() if value.type})
            missing.add(f"{node.op} {types} {node.name}")
    return missing


def emulate():
    from convpipe.components.runtime.startup import start_tensorflow

    start_tensorflow()
    import tensorflow as tf
    from tensorflow.python.ops import gen_math_ops, gen_nn_ops

    from convpipe.components.training import hardware
    from convpipe.components.training.train_step import TrainStep

    tf.config.experimental.enable_tensor_float_32_execution(True)  # as TensorFlow starts
    start_tensorflow.cache_clear()
    if "EMULATED_TF32" in os.environ:
        tf.config.experimental.enable_tensor_float_32_execution = lambda enabled: None
    round_like_tf32(gen_nn_ops, "conv2d", ("input", "filter"))
    round_like_tf32(gen_math_ops, "mat_mul", ("a", "b"))

    distribution_for, take_step = hardware.distribution_for, TrainStep.__call__
    hardware.distribution_for = lambda device, *others: distribution_for("cpu", *others)
    hardware.gpu_generation = lambda: int(os.environ["EMULATED_CAPABILITY"])

    def checked_step(self, *arguments):
        is_first, result = self._step is None, take_step(self, *arguments)
        if is_first:
            missing = without_gpu_kernel(self._step.get_concrete_function().graph.as_graph_def())
            with open(os.environ["EMULATED_REPORT"], "a") as report:  # noqa: PTH123
                report.writelines(f"{one}\n" for one in sorted(missing))
        return result

    TrainStep.__call__ = checked_step


if {"convpipe", "convpipe.pipeline.cluster.worker"} & set(sys.orig_argv[:4]):  # not the data loader's processes
    emulate()
