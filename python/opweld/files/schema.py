"""GE's protobuf schema as data, and the message classes built from it."""

from __future__ import annotations

from typing import Any, TypeAlias

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

Message: TypeAlias = Any  # the classes exist only at run time

# In the order of a descriptor's `dtype`. Attributes number them differently: see tensors.py.
DATA_TYPES = """
    UNDEFINED FLOAT FLOAT16 INT8 UINT8 INT16 UINT16 INT32 INT64 UINT32 UINT64 BOOL DOUBLE STRING
    DUAL_SUB_INT8 DUAL_SUB_UINT8 COMPLEX64 COMPLEX128 QINT8 QINT16 QINT32 QUINT8 QUINT16 RESOURCE
    STRING_REF DUAL VARIANT BF16 INT4 UINT1 INT2 UINT2 COMPLEX32 HIFLOAT8 FLOAT8_E5M2 FLOAT8_E4M3FN
    FLOAT8_E8M0 FLOAT6_E3M2 FLOAT6_E2M3 FLOAT4_E2M1 FLOAT4_E1M2
"""
_LIST_TYPES = "NONE STRING INT FLOAT BOOL BYTES TENSOR_DESC TENSOR GRAPH NAMED_ATTRS DATA_TYPE"
_ENUMS = {"DataType": ("DT_", DATA_TYPES), "ListValueType": ("VT_LIST_", _LIST_TYPES)}

# A field is "number name type". T[] is repeated and K>V is a map. GE nests some of these messages
# in others, which shows in neither the text nor the binary form.
_MESSAGES = {
    "ModelDef": """1 name string, 2 version uint32, 3 custom_version string, 7 graph GraphDef[],
        11 attr string>AttrDef, 12 attr_groups AttrGroups""",
    "GraphDef": """1 name string, 4 input string[], 5 output string[], 6 op OpDef[],
        11 attr string>AttrDef, 12 attr_groups AttrGroups""",
    "OpDef": """1 name string, 2 type string, 5 input string[], 10 attr string>AttrDef,
        11 attr_groups AttrGroups, 20 has_out_attr bool, 21 id int64, 22 stream_id int64,
        23 input_name string[], 24 src_name string[], 25 src_index int64[], 26 dst_name string[],
        27 dst_index int64[], 28 input_i int64[], 29 output_i int64[], 30 workspace int64[],
        31 workspace_bytes int64[], 32 is_input_const bool[], 33 input_desc TensorDescriptor[],
        34 output_desc TensorDescriptor[], 35 subgraph_name string[]""",
    "TensorDescriptor": """1 name string, 2 dtype DataType, 3 shape ShapeDef, 4 layout string,
        5 attr string>AttrDef, 6 attr_groups AttrGroups, 9 has_out_attr bool, 10 size int64,
        11 weight_size int64, 12 reuse_input bool, 13 output_tensor bool, 14 device_type string,
        15 input_tensor bool, 16 real_dim_cnt int64, 17 reuse_input_index int64,
        18 data_offset int64, 19 cmps_size int64, 20 cmps_tab string, 21 cmps_tab_offset int64""",
    "ShapeDef": "1 dim int64[]",
    "TensorDef": "1 desc TensorDescriptor, 2 data bytes",
    "NamedAttrs": "1 name string, 2 attr string>AttrDef",
    "AttrDef": """1 list ListValue, 2 s bytes, 3 i int64, 4 f float, 5 b bool, 7 bt bytes,
        10 func NamedAttrs, 11 td TensorDescriptor, 12 t TensorDef, 13 g GraphDef,
        14 list_list_int ListListInt, 15 dt int64, 16 list_list_float ListListFloat,
        17 expression bytes""",
    "ListValue": """2 s bytes[], 3 i int64[], 4 f float[], 5 b bool[], 7 bt bytes[],
        8 td TensorDescriptor[], 9 t TensorDef[], 10 g GraphDef[], 11 na NamedAttrs[],
        12 dt int64[], 20 val_type ListValueType""",
    "ListListInt": "1 list_list_i ListInt[]",
    "ListInt": "1 list_i int64[]",
    "ListListFloat": "1 list_list_f ListFloat[]",
    "ListFloat": "1 list_f float[]",
    # The rest is metadata under `attr_groups`, which is only parsed and kept.
    "AttrGroups": "1 other_group_def OtherGroupDef, 2 attr_group_def AttrGroupDef[]",
    "AttrGroupDef": """2 op_attr_group AscendCIROpAttrGroupsDef,
        3 tensor_attr_group TensorDescAttrGroupsDef, 4 shape_env_attr_group ShapeEnvAttrGroupsDef,
        5 asc_graph_attr_group AscGraphAttrGroupsDef, 6 asc_node_attr_group AscNodeAttrGroupsDef,
        7 asc_tensor_attr_group AscTensorAttrGroupsDef""",
    "AttributeDef": "1 s bytes, 2 i int64, 3 f float, 4 b bool, 5 bt bytes",
    "OtherGroupDef": "1 attr string>AttributeDef",
    "TensorDescAttrGroupsDef": "1 origin_symbol_shape string[], 2 symbolic_value string[]",
    "InputSourceDef": "1 input_data_idx int32, 2 dim_idx int64",
    "ReplacementDef": "1 replace_expr string, 2 rank int32",
    "SymbolCheckInfoDef": "1 expr string, 2 file string, 3 line int64, 4 dfx string",
    "ShapeEnvSettingDef": "1 specialize_zero_one bool, 2 dynamic_mode int32",
    "SymbolInfoDef": "1 symbols string[]",
    "ShapeEnvAttrGroupsDef": """1 symbol_to_value string>int64,
        2 value_to_symbol int64>SymbolInfoDef, 3 symbol_to_source string>InputSourceDef,
        4 replacements string>ReplacementDef, 5 symbol_check_infos SymbolCheckInfoDef[],
        6 symbol_assert_infos SymbolCheckInfoDef[], 7 shape_setting ShapeEnvSettingDef,
        8 unique_sym_id uint64""",
    "SchedInfoDef": "1 exec_order int64, 2 axis int64[], 3 loop_axis int64, 4 exec_condition int32",
    "ApiInfoDef": "1 type int32, 2 compute_type int32, 3 unit int32",
    "MemAttrDef": """1 tensor_id int64, 2 alloc_type int32, 3 position int32, 4 hardware int32,
        5 buf_ids int64[], 6 name string, 7 reuse_id int64""",
    "MemQueueAttrDef": "1 id int64, 2 depth int64, 3 buf_num int64, 4 name string",
    "MemBufAttrDef": "1 id int64, 2 name string",
    "MemOptAttrDef": "1 reuse_id int64, 2 ref_tensor int64, 3 merge_scope int64",
    "AxisDef": """1 id int64, 2 name string, 3 axis_type int32, 4 bind_block bool, 5 size string,
        6 align int32, 7 from int64[], 8 split_pair_other_id int64, 9 allow_oversize_axis bool,
        10 allow_unaligned_tail bool""",
    "AscendCIROpAttrGroupsDef": "1 name string, 2 type string",
    "AscTensorAttrGroupsDef": """1 dtype int64, 2 axis_ids int64[], 3 repeats string[],
        4 strides string[], 5 vectorized_axis int64[], 6 vectorized_strides string[],
        7 mem MemAttrDef, 8 que MemQueueAttrDef, 9 buf MemBufAttrDef, 10 opt MemOptAttrDef""",
    "AscGraphAttrGroupsDef": """1 tiling_key int64, 2 axis AxisDef[], 3 type int64,
        4 size_var string[]""",
    "AscIrAttrDef": "1 attr string>AttrDef",
    "TmpBufDescDef": "1 size string, 2 life_time_axis_id int64",
    "TmpBufferGroupDef": "1 buf_desc TmpBufDescDef, 2 mem MemAttrDef",
    "AscNodeAttrGroupsDef": """1 name string, 2 type string, 3 sched SchedInfoDef, 4 api ApiInfoDef,
        5 ir_attr_def AscIrAttrDef, 6 tmp_buffers TmpBufferGroupDef[]""",
}
# Text holds either a model or a bare graph. No field of one has a number that the other uses for
# something else, so one parse serves for both.
_MESSAGES["TextFile"] = (
    _MESSAGES["ModelDef"] + ", 4 input string[], 5 output string[], 6 op OpDef[]"
)
# All the fields of these messages are in one `oneof`.
_ONEOFS = {"AttrDef": "value", "AttributeDef": "value", "AttrGroupDef": "attr_group"}

_Field = descriptor_pb2.FieldDescriptorProto


def _add_field(message: descriptor_pb2.DescriptorProto, number: int, name: str, kind: str) -> None:
    if ">" in kind:
        entry = message.nested_type.add(name=name.title().replace("_", "") + "Entry")
        entry.options.map_entry = True
        key, value = kind.split(">")
        _add_field(entry, 1, "key", key)
        _add_field(entry, 2, "value", value)
        kind = f"{message.name}.{entry.name}[]"
    element = kind.removesuffix("[]")
    label = _Field.LABEL_OPTIONAL if element == kind else _Field.LABEL_REPEATED
    field = message.field.add(name=name, number=number, label=label)
    if element.islower():
        field.type = _Field.Type.Value(f"TYPE_{element.upper()}")
    else:
        field.type = _Field.TYPE_ENUM if element in _ENUMS else _Field.TYPE_MESSAGE
        field.type_name = f".ge.proto.{element}"
    if message.name in _ONEOFS:
        field.oneof_index = 0


def _build_pool() -> descriptor_pool.DescriptorPool:
    file = descriptor_pb2.FileDescriptorProto(name="ge.proto", package="ge.proto", syntax="proto3")
    for name, (prefix, values) in _ENUMS.items():
        enum = file.enum_type.add(name=name)
        for number, value in enumerate(values.split()):
            enum.value.add(name=prefix + value, number=number)
    for name, fields in _MESSAGES.items():
        message = file.message_type.add(name=name)
        if name in _ONEOFS:
            message.oneof_decl.add(name=_ONEOFS[name])
        for position, field, kind in map(str.split, fields.split(",")):
            _add_field(message, int(position), field, kind)
    pool = descriptor_pool.DescriptorPool()  # our own, since torchair has the same names
    pool.Add(file)
    return pool


def _make_classes(*names: str) -> list[Any]:
    pool = _build_pool()
    found = (pool.FindMessageTypeByName(f"ge.proto.{name}") for name in names)
    return [message_factory.GetMessageClass(each) for each in found]


ModelDef, GraphDef, TextFile = _make_classes("ModelDef", "GraphDef", "TextFile")
