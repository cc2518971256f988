"""Tells the formats apart by their contents, without importing their readers."""

from pathlib import Path
from typing import Literal

from tracecap.artifacts.dvm import LABELS_MEMBER, METADATA_MEMBER, read_trailer

Format = Literal["tflite", "onnx", "elf", "dvm"]

_BY_SUFFIX: dict[str, Format] = {
    ".tflite": "tflite",
    ".onnx": "onnx",
    ".elf": "elf",
    ".axf": "elf",
    ".dvm": "dvm",
}
# The protobuf tags of the fields that can follow ModelProto's first, `ir_version`.
_ONNX_SECOND_TAGS = b"\x12\x1a\x22\x28\x32\x3a\x42"


def is_tflite(head: bytes) -> bool:
    return head[4:8] == b"TFL3"


def is_elf(head: bytes) -> bool:
    return head.startswith(b"\x7fELF")


def artifact_format(path: Path, head: bytes) -> Format | None:
    """The name decides only where the contents do not: a bare .dvm has no published mark."""
    if is_tflite(head):
        return "tflite"
    if is_elf(head):
        return "elf"
    if len(head) > 2 and head[0] == 0x08 and 0 < head[1] < 64 and head[2] in _ONNX_SECOND_TAGS:
        return "onnx"
    if head and path.is_file() and not head.startswith(b"PK"):
        names = {member.name for member in read_trailer(path).members}
        if names & {METADATA_MEMBER, LABELS_MEMBER}:
            return "dvm"
    return _BY_SUFFIX.get(path.suffix.lower())
