"""The forward workloads in ONNX Runtime, with all of its graph optimizations. Usage: onnx_peer.py

It gets images with their channels first, as it prefers, and the weights of convolutions as constants, which it reorders
beforehand. Both operands of a product are inputs, as they are for the others.
"""

import dataclasses
import os
from typing import Any, Self

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

import inputs
import resnet
import serve
from workloads import Problem

OPSET, IR_VERSION = 23, 11


@dataclasses.dataclass
class Graph:
    nodes: list[Any] = dataclasses.field(default_factory=list)
    constants: list[Any] = dataclasses.field(default_factory=list)
    feeds: dict[str, NDArray[Any]] = dataclasses.field(default_factory=dict)

    def input(self, array: NDArray[Any]) -> "Value":
        self.feeds[name := f"input{len(self.feeds)}"] = np.ascontiguousarray(array)
        return Value(self, name)

    def constant(self, array: NDArray[Any]) -> "Value":
        self.constants.append(onnx.numpy_helper.from_array(array, name := f"constant{len(self.constants)}"))
        return Value(self, name)

    def session(self, output: "Value") -> Any:
        def declare(name: str, shape: tuple[int, ...] | None) -> Any:
            return onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)

        declared = [declare(name, array.shape) for name, array in self.feeds.items()]
        graph = onnx.helper.make_graph(self.nodes, "workload", declared, [declare(output.name, None)], self.constants)
        opsets = [onnx.helper.make_opsetid("", OPSET)]
        model = onnx.helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
        return onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])


@dataclasses.dataclass(frozen=True)
class Value:
    graph: Graph
    name: str

    def then(self, operator: str, *others: "Value", **attributes: Any) -> "Value":
        result = Value(self.graph, f"value{len(self.graph.nodes)}")
        names = [value.name for value in (self, *others)]
        self.graph.nodes.append(onnx.helper.make_node(operator, names, [result.name], **attributes))
        return result

    def __add__(self, other: Self) -> "Value":
        return self.then("Add", other)


def classified(images: Value, parameters: list[NDArray[Any]]) -> Value:
    graph, leaves = images.graph, iter(parameters)

    def normalized(x: Value, stride: int) -> Value:
        weight = next(leaves).transpose(3, 2, 0, 1)
        y = x.then("Conv", graph.constant(weight), strides=[stride] * 2, pads=[weight.shape[3] // 2] * 4)
        norm = [graph.constant(next(leaves)) for _ in range(4)]
        return y.then("BatchNormalization", *norm, epsilon=inputs.BATCH_NORM_EPSILON)

    x = normalized(images, 2).then("Relu").then("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    features: Value = resnet.stages(x, normalized, lambda y: y.then("Relu"))
    return features.then("GlobalAveragePool").then("Flatten").then("Gemm", *map(graph.constant, leaves))


def result_of(graph: Graph, problem: Problem) -> Value:
    first, *rest = inputs.kernel_operands(problem)
    if problem.family == "attention":
        q, k, v = (graph.input(x.transpose(0, 2, 1, 3)) for x in (first, *rest))
        return q.then("Attention", k, v, is_causal=1)
    x = graph.input(first.transpose(0, 3, 1, 2) if first.ndim == 4 else first)
    match problem.family:
        case "bias_gelu":
            return (x + graph.input(rest[0])).then("Gelu", approximate="tanh") + graph.input(rest[1])
        case "softmax":
            return x.then("Softmax")
        case "layer_norm":
            return x.then("LayerNormalization", *map(graph.input, rest), epsilon=inputs.LAYER_NORM_EPSILON)
        case "transpose":
            return x.then("Transpose")
        case "matmul" | "matmul_transposed":
            return x.then("Gemm", graph.input(rest[0]), transB=int(problem.family == "matmul_transposed"))
        case "conv":
            *_, dilation, groups = problem.sizes
            weight = graph.constant(rest[0].transpose(3, 2, 0, 1))
            return x.then("Conv", weight, pads=[dilation] * 4, dilations=[dilation] * 2, group=groups)
        case "conv_transposed":
            return x.then("ConvTranspose", graph.constant(rest[0].transpose(2, 3, 0, 1)), strides=[2, 2], pads=[1] * 4)
        case _:
            return classified(x, rest)


def prepare(problem: Problem) -> serve.Trial:
    graph = Graph()
    result = result_of(graph, problem)
    session = graph.session(result)
    (output,) = session.run(None, graph.feeds)
    # With bound buffers, a call neither allocates nor copies its output.
    binding = session.io_binding()
    for name, array in graph.feeds.items():
        binding.bind_cpu_input(name, array)
    binding.bind_ortvalue_output(result.name, onnxruntime.OrtValue.ortvalue_from_numpy(output))
    order = (0, 2, 1, 3) if problem.family == "attention" else (0, 2, 3, 1)
    return serve.Trial(
        # The default argument keeps the bound arrays alive.
        lambda arrays=(graph.feeds, output): session.run_with_iobinding(binding),  # type: ignore[misc]
        output.transpose(order) if output.ndim == 4 else output,
    )


if __name__ == "__main__":
    serve.serve(prepare)
