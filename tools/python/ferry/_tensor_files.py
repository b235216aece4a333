"""Passes tensors to and from the native program, as folders of ONNX TensorProto files.

Unlike .npz, that form holds every element type and needs no other package.
"""

import ctypes
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch

from ._results import ExportError

_DIMS, _DATA_TYPE, _NAME, _RAW_DATA = 1, 2, 8, 9  # Field numbers.
_VARINT, _BYTES = 0, 2  # Wire types.

_CODES = {
    torch.float32: 1,
    torch.uint8: 2,
    torch.int8: 3,
    torch.uint16: 4,
    torch.int16: 5,
    torch.int32: 6,
    torch.int64: 7,
    torch.bool: 9,
    torch.float16: 10,
    torch.float64: 11,
    torch.uint32: 12,
    torch.uint64: 13,
    torch.complex64: 14,
    torch.complex128: 15,
    torch.bfloat16: 16,
    torch.float8_e4m3fn: 17,
    torch.float8_e4m3fnuz: 18,
    torch.float8_e5m2: 19,
    torch.float8_e5m2fnuz: 20,
}
_DTYPES = {code: dtype for dtype, code in _CODES.items()}


def write_inputs(tensors: Sequence[torch.Tensor], folder: Path, names: Sequence[str] = ()) -> None:
    folder.mkdir()
    for index, tensor in enumerate(tensors):
        if tensor.dtype not in _CODES:
            raise ExportError(f"an ONNX model cannot take an input of type {tensor.dtype}")
        dense = tensor.detach().cpu().resolve_conj().resolve_neg().contiguous()
        header = [_field(_DIMS, _VARINT, size) for size in dense.shape]
        header.append(_field(_DATA_TYPE, _VARINT, _CODES[dense.dtype]))
        if names:
            name = names[index].encode()
            header += [_field(_NAME, _BYTES, len(name)), name]
        header.append(_field(_RAW_DATA, _BYTES, dense.nbytes))
        data = (ctypes.c_char * dense.nbytes).from_address(dense.data_ptr())
        (folder / f"input_{index}.pb").write_bytes(b"".join([*header, memoryview(data)]))


def read_outputs(folder: Path, count: int) -> list[torch.Tensor]:
    return [_parse(bytearray((folder / f"output_{i}.pb").read_bytes())) for i in range(count)]


def _field(number: int, wire_type: int, value: int) -> bytes:
    encoded = [number << 3 | wire_type]
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*encoded, value])


def _fields(message: bytearray) -> Iterator[tuple[int, int, bytearray]]:
    """Yields each field's number, its value or length, and its bytes."""
    position = 0

    def varint() -> int:
        nonlocal position
        value = shift = 0
        while True:
            byte = message[position]
            position += 1
            value |= (byte & 0x7F) << shift
            shift += 7
            if byte < 0x80:
                return value

    while position < len(message):
        number, wire_type = divmod(varint(), 8)
        value = varint()
        start, position = position, position + (value if wire_type == _BYTES else 0)
        yield number, value, message[start:position]


def _parse(message: bytearray) -> torch.Tensor:
    fields = list(_fields(message))
    shape = [value for number, value, _ in fields if number == _DIMS]
    (dtype,) = [_DTYPES[value] for number, value, _ in fields if number == _DATA_TYPE]
    if 0 in shape:
        return torch.empty(shape, dtype=dtype)
    (data,) = [content for number, _, content in fields if number == _RAW_DATA]
    return torch.frombuffer(data, dtype=dtype).reshape(shape)
