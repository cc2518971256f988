from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    KIND_UNSPECIFIED: _ClassVar[Kind]
    KIND_INFERENCE: _ClassVar[Kind]
    KIND_STAGE: _ClassVar[Kind]
    KIND_LAYER: _ClassVar[Kind]
    KIND_SPAN: _ClassVar[Kind]
    KIND_INSTANT: _ClassVar[Kind]
    KIND_COUNTER: _ClassVar[Kind]
    KIND_LAYER_VALUES: _ClassVar[Kind]
    KIND_ISSUE: _ClassVar[Kind]

class Rule(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    RULE_MEASURED: _ClassVar[Rule]
    RULE_END_TO_END: _ClassVar[Rule]
    RULE_QUEUED: _ClassVar[Rule]
    RULE_SHARE: _ClassVar[Rule]
KIND_UNSPECIFIED: Kind
KIND_INFERENCE: Kind
KIND_STAGE: Kind
KIND_LAYER: Kind
KIND_SPAN: Kind
KIND_INSTANT: Kind
KIND_COUNTER: Kind
KIND_LAYER_VALUES: Kind
KIND_ISSUE: Kind
RULE_MEASURED: Rule
RULE_END_TO_END: Rule
RULE_QUEUED: Rule
RULE_SHARE: Rule

class Chunk(_message.Message):
    __slots__ = ("run_id", "sequence", "frames_before", "parents_before", "closing", "clocks", "tracks", "types", "sync_points", "facts", "raw", "events")
    RUN_ID_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    FRAMES_BEFORE_FIELD_NUMBER: _ClassVar[int]
    PARENTS_BEFORE_FIELD_NUMBER: _ClassVar[int]
    CLOSING_FIELD_NUMBER: _ClassVar[int]
    CLOCKS_FIELD_NUMBER: _ClassVar[int]
    TRACKS_FIELD_NUMBER: _ClassVar[int]
    TYPES_FIELD_NUMBER: _ClassVar[int]
    SYNC_POINTS_FIELD_NUMBER: _ClassVar[int]
    FACTS_FIELD_NUMBER: _ClassVar[int]
    RAW_FIELD_NUMBER: _ClassVar[int]
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    run_id: str
    sequence: int
    frames_before: int
    parents_before: int
    closing: bool
    clocks: _containers.RepeatedCompositeFieldContainer[Clock]
    tracks: _containers.RepeatedCompositeFieldContainer[Track]
    types: _containers.RepeatedCompositeFieldContainer[EventType]
    sync_points: _containers.RepeatedCompositeFieldContainer[SyncPoint]
    facts: _containers.RepeatedCompositeFieldContainer[Fact]
    raw: _containers.RepeatedCompositeFieldContainer[RawBytes]
    events: Events
    def __init__(self, run_id: _Optional[str] = ..., sequence: _Optional[int] = ..., frames_before: _Optional[int] = ..., parents_before: _Optional[int] = ..., closing: bool = ..., clocks: _Optional[_Iterable[_Union[Clock, _Mapping]]] = ..., tracks: _Optional[_Iterable[_Union[Track, _Mapping]]] = ..., types: _Optional[_Iterable[_Union[EventType, _Mapping]]] = ..., sync_points: _Optional[_Iterable[_Union[SyncPoint, _Mapping]]] = ..., facts: _Optional[_Iterable[_Union[Fact, _Mapping]]] = ..., raw: _Optional[_Iterable[_Union[RawBytes, _Mapping]]] = ..., events: _Optional[_Union[Events, _Mapping]] = ...) -> None: ...

class Clock(_message.Message):
    __slots__ = ("name", "hz_numerator", "hz_denominator", "bits", "rate_source", "epoch")
    NAME_FIELD_NUMBER: _ClassVar[int]
    HZ_NUMERATOR_FIELD_NUMBER: _ClassVar[int]
    HZ_DENOMINATOR_FIELD_NUMBER: _ClassVar[int]
    BITS_FIELD_NUMBER: _ClassVar[int]
    RATE_SOURCE_FIELD_NUMBER: _ClassVar[int]
    EPOCH_FIELD_NUMBER: _ClassVar[int]
    name: str
    hz_numerator: int
    hz_denominator: int
    bits: int
    rate_source: str
    epoch: int
    def __init__(self, name: _Optional[str] = ..., hz_numerator: _Optional[int] = ..., hz_denominator: _Optional[int] = ..., bits: _Optional[int] = ..., rate_source: _Optional[str] = ..., epoch: _Optional[int] = ...) -> None: ...

class SyncPoint(_message.Message):
    __slots__ = ("clock", "ticks", "reference", "reference_ticks", "error_ns")
    CLOCK_FIELD_NUMBER: _ClassVar[int]
    TICKS_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_FIELD_NUMBER: _ClassVar[int]
    REFERENCE_TICKS_FIELD_NUMBER: _ClassVar[int]
    ERROR_NS_FIELD_NUMBER: _ClassVar[int]
    clock: int
    ticks: int
    reference: int
    reference_ticks: int
    error_ns: int
    def __init__(self, clock: _Optional[int] = ..., ticks: _Optional[int] = ..., reference: _Optional[int] = ..., reference_ticks: _Optional[int] = ..., error_ns: _Optional[int] = ...) -> None: ...

class Track(_message.Message):
    __slots__ = ("name", "order", "unit", "resource")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ORDER_FIELD_NUMBER: _ClassVar[int]
    UNIT_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    name: str
    order: int
    unit: str
    resource: bool
    def __init__(self, name: _Optional[str] = ..., order: _Optional[int] = ..., unit: _Optional[str] = ..., resource: bool = ...) -> None: ...

class EventType(_message.Message):
    __slots__ = ("kind", "name", "rule", "category", "index", "weight", "aggregate", "sum_of_layers", "rounding", "arguments")
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    RULE_FIELD_NUMBER: _ClassVar[int]
    CATEGORY_FIELD_NUMBER: _ClassVar[int]
    INDEX_FIELD_NUMBER: _ClassVar[int]
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    AGGREGATE_FIELD_NUMBER: _ClassVar[int]
    SUM_OF_LAYERS_FIELD_NUMBER: _ClassVar[int]
    ROUNDING_FIELD_NUMBER: _ClassVar[int]
    ARGUMENTS_FIELD_NUMBER: _ClassVar[int]
    kind: Kind
    name: str
    rule: Rule
    category: str
    index: int
    weight: float
    aggregate: bool
    sum_of_layers: bool
    rounding: int
    arguments: _containers.RepeatedCompositeFieldContainer[Argument]
    def __init__(self, kind: _Optional[_Union[Kind, str]] = ..., name: _Optional[str] = ..., rule: _Optional[_Union[Rule, str]] = ..., category: _Optional[str] = ..., index: _Optional[int] = ..., weight: _Optional[float] = ..., aggregate: bool = ..., sum_of_layers: bool = ..., rounding: _Optional[int] = ..., arguments: _Optional[_Iterable[_Union[Argument, _Mapping]]] = ...) -> None: ...

class Argument(_message.Message):
    __slots__ = ("key", "integer", "real", "text", "flag")
    KEY_FIELD_NUMBER: _ClassVar[int]
    INTEGER_FIELD_NUMBER: _ClassVar[int]
    REAL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    FLAG_FIELD_NUMBER: _ClassVar[int]
    key: str
    integer: int
    real: float
    text: str
    flag: bool
    def __init__(self, key: _Optional[str] = ..., integer: _Optional[int] = ..., real: _Optional[float] = ..., text: _Optional[str] = ..., flag: bool = ...) -> None: ...

class Fact(_message.Message):
    __slots__ = ("argument", "shareable")
    ARGUMENT_FIELD_NUMBER: _ClassVar[int]
    SHAREABLE_FIELD_NUMBER: _ClassVar[int]
    argument: Argument
    shareable: bool
    def __init__(self, argument: _Optional[_Union[Argument, _Mapping]] = ..., shareable: bool = ...) -> None: ...

class RawBytes(_message.Message):
    __slots__ = ("channel", "zlib_data")
    CHANNEL_FIELD_NUMBER: _ClassVar[int]
    ZLIB_DATA_FIELD_NUMBER: _ClassVar[int]
    channel: str
    zlib_data: bytes
    def __init__(self, channel: _Optional[str] = ..., zlib_data: _Optional[bytes] = ...) -> None: ...

class Column(_message.Message):
    __slots__ = ("base", "offsets")
    BASE_FIELD_NUMBER: _ClassVar[int]
    OFFSETS_FIELD_NUMBER: _ClassVar[int]
    base: int
    offsets: bytes
    def __init__(self, base: _Optional[int] = ..., offsets: _Optional[bytes] = ...) -> None: ...

class Events(_message.Message):
    __slots__ = ("count", "columns", "argument_count", "argument_columns", "strings")
    COUNT_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    ARGUMENT_COUNT_FIELD_NUMBER: _ClassVar[int]
    ARGUMENT_COLUMNS_FIELD_NUMBER: _ClassVar[int]
    STRINGS_FIELD_NUMBER: _ClassVar[int]
    count: int
    columns: _containers.RepeatedCompositeFieldContainer[Column]
    argument_count: int
    argument_columns: _containers.RepeatedCompositeFieldContainer[Column]
    strings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, count: _Optional[int] = ..., columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., argument_count: _Optional[int] = ..., argument_columns: _Optional[_Iterable[_Union[Column, _Mapping]]] = ..., strings: _Optional[_Iterable[str]] = ...) -> None: ...
