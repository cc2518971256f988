"""Tells the formats apart by their contents, without importing their readers."""


def is_tflite(head: bytes) -> bool:
    return head[4:8] == b"TFL3"


def is_elf(head: bytes) -> bool:
    return head.startswith(b"\x7fELF")
