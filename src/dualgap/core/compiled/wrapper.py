"""The LLVM code that makes a compiled loop a Python function, through CPython's stable ABI.

In C it would be `PyObject *wrapper(PyObject *self, PyObject *arguments)`. `self` is a tuple of the
signature's classes, and last a function to which arguments of any other kind are passed on.
"""

import sys
from types import NoneType
from typing import Any

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils

from dualgap.core.arrays import Array
from dualgap.core.compiled.signatures import Kind, Record, Signature, class_of

_POINTER, _INT, _SIZE = cgutils.voidptr_t, cgutils.int32_t, cgutils.intp_t
_INT64, _DOUBLE, _VOID = ir.IntType(64), ir.DoubleType(), ir.VoidType()
_SCALARS = {NoneType: types.none, bool: types.boolean, int: types.int64, float: types.float64}

_PY_BUFFER = {
    "buf": _POINTER,
    "obj": _POINTER,
    "len": _SIZE,
    "itemsize": _SIZE,
    "readonly": _INT,
    "ndim": _INT,
    "format": _POINTER,
    "shape": _SIZE.as_pointer(),
    "strides": _POINTER,
    "suboffsets": _POINTER,
    "internal": _POINTER,
}
_C_CONTIGUOUS_WITH_FORMAT = 0x3C
_NATIVE_ORDER = "@=<" if sys.byteorder == "little" else "@=>"
_FORMATS = {"b": "?", "i": "bhilq", "u": "BHILQ", "f": "fd"}  # by the kind of dtype


def numba_type(kind: Kind) -> Any:
    """Return Numba's name for `kind`."""
    if isinstance(kind, Array):
        return types.Array(from_dtype(np.dtype(kind.dtype)), kind.ndim, "C")
    if isinstance(kind, Record):
        return types.BaseTuple.from_types([*map(numba_type, kind.fields)], kind.cls)
    return _SCALARS[kind]


def wrap(name: str, signature: Signature, context: Any, loop: Any) -> ir.Module:
    """Return a module whose function `name` calls the one that Numba describes as `loop`."""
    module = context.create_module(name)
    function = ir.Function(module, ir.FunctionType(_POINTER, [_POINTER, _POINTER]), name)
    _Wrapper(function, signature, context).emit(loop)
    for counter in ("NRT_incref", "NRT_decref"):  # no array has an owner in Numba's runtime
        empty = ir.Function(module, ir.FunctionType(_VOID, [_POINTER]), counter)
        ir.IRBuilder(empty.append_basic_block()).ret_void()
    return module


class _Wrapper:
    def __init__(self, function: ir.Function, signature: Signature, context: Any) -> None:
        self.signature, self.classes, self.context = signature, signature.classes, context
        self.held, self.arguments = function.args
        self.builder = ir.IRBuilder(function.append_basic_block("start"))
        self.mismatch = function.append_basic_block("mismatch")
        self.view = self.builder.alloca(ir.LiteralStructType(_PY_BUFFER.values()))

    def emit(self, loop: Any) -> None:
        builder, context = self.builder, self.context
        values = self.unbox_fields(self.signature.arguments, self.arguments)
        with builder.if_then(cgutils.is_not_null(builder, self.call("PyErr_Occurred"))):
            builder.ret(_POINTER(None))  # a number was too large
        thread = self.call("PyEval_SaveThread")
        status, result = context.call_conv.call_function(
            builder,
            context.declare_function(builder.module, loop),
            loop.restype,
            loop.argtypes,
            values,
        )
        self.call("PyEval_RestoreThread", thread, returns=_VOID)
        with builder.if_then(status.is_error):
            message = self.text(f"The compiled loop {loop.qualname} raised an exception.")
            self.call("PyErr_SetString", self.get_class(RuntimeError), message, returns=_VOID)
            builder.ret(_POINTER(None))
        builder.ret(self.box(self.signature.result, result))

        builder.position_at_end(self.mismatch)
        self.call("PyErr_Clear", returns=_VOID)
        otherwise = self.item(self.held, len(self.classes))
        builder.ret(self.call("PyObject_CallObject", otherwise, self.arguments))

    def unbox(self, kind: Kind, value: Any) -> Any:
        cls = self.get_class(class_of(kind))
        self.require_equal(self.call("PyObject_IsInstance", value, cls, returns=_INT), 1)
        if isinstance(kind, Array):
            return self.unbox_array(kind, value)
        if isinstance(kind, Record):
            fields = self.unbox_fields(kind, value)
            return self.context.make_tuple(self.builder, numba_type(kind), fields)
        if kind is bool:
            return self.builder.trunc(
                self.call("PyObject_IsTrue", value, returns=_INT), ir.IntType(1)
            )
        if kind is int:
            return self.call("PyLong_AsLongLong", value, returns=_INT64)
        if kind is float:
            return self.call("PyFloat_AsDouble", value, returns=_DOUBLE)
        return self.context.get_dummy_value()

    def unbox_fields(self, kind: Record, value: Any) -> list[Any]:
        self.require_equal(self.call("PyTuple_Size", value, returns=_SIZE), len(kind.fields))
        return [self.unbox(field, self.item(value, k)) for k, field in enumerate(kind.fields)]

    def unbox_array(self, kind: Array, value: Any) -> Any:
        builder, dtype = self.builder, np.dtype(kind.dtype)
        address, flags = builder.bitcast(self.view, _POINTER), _INT(_C_CONTIGUOUS_WITH_FORMAT)
        self.require_equal(self.call("PyObject_GetBuffer", value, address, flags, returns=_INT), 0)
        fields = builder.load(self.view)
        view = {name: builder.extract_value(fields, k) for k, name in enumerate(_PY_BUFFER)}
        # The caller's tuples keep the array alive, and the array owns its shape and format.
        self.call("PyBuffer_Release", address, returns=_VOID)
        self.require_equal(view["ndim"], kind.ndim)
        self.require_equal(view["itemsize"], dtype.itemsize)
        prefix = builder.zext(self.is_among(view["format"], _NATIVE_ORDER), _SIZE)
        code = builder.gep(view["format"], [prefix])
        self.require_equal(self.is_among(code, _FORMATS[dtype.kind]), 1)

        shape = [builder.load(builder.gep(view["shape"], [_SIZE(k)])) for k in range(kind.ndim)]
        strides = [_SIZE(dtype.itemsize)]
        for length in shape[:0:-1]:
            strides.insert(0, builder.mul(strides[0], length))
        array = self.context.make_array(numba_type(kind))(self.context, builder)
        data = builder.bitcast(view["buf"], array.data.type)
        self.context.populate_array(
            array, data=data, shape=shape, strides=strides, itemsize=dtype.itemsize, meminfo=None
        )
        return array._getvalue()

    def box(self, kind: Kind, value: Any) -> Any:
        if isinstance(kind, Record):
            fields = self.call("PyTuple_New", _SIZE(len(kind.fields)))
            for k, field in enumerate(kind.fields):
                item = self.box(field, self.builder.extract_value(value, k))
                self.call("PyTuple_SetItem", fields, _SIZE(k), item, returns=_INT)
            if kind.cls is tuple:
                return fields
            record = self.call("PyObject_CallObject", self.get_class(kind.cls), fields)
            self.call("Py_DecRef", fields, returns=_VOID)
            return record
        if kind is bool:
            return self.call("PyBool_FromLong", self.builder.zext(value, _SIZE))
        if kind is int:
            return self.call("PyLong_FromLongLong", value)
        if kind is float:
            return self.call("PyFloat_FromDouble", value)
        return self.call("PyObject_CallNoArgs", self.get_class(NoneType))

    def call(self, name: str, *values: Any, returns: ir.Type = _POINTER) -> Any:
        prototype = ir.FunctionType(returns, [value.type for value in values])
        function = cgutils.get_or_insert_function(self.builder.module, prototype, name)
        return self.builder.call(function, values)

    def item(self, items: Any, index: int) -> Any:
        return self.call("PyTuple_GetItem", items, _SIZE(index))

    def get_class(self, cls: Any) -> Any:
        return self.item(self.held, self.classes.index(cls))

    def text(self, text: str) -> Any:
        return self.context.insert_const_string(self.builder.module, text)

    def is_among(self, pointer: Any, characters: str) -> Any:
        character, found = self.builder.load(pointer), cgutils.false_bit
        for code in characters.encode():
            is_code = self.builder.icmp_unsigned("==", character, character.type(code))
            found = self.builder.or_(found, is_code)
        return found

    def require_equal(self, value: Any, expected: int) -> None:
        matched = self.builder.append_basic_block("matched")
        is_equal = self.builder.icmp_signed("==", value, value.type(expected))
        self.builder.cbranch(is_equal, matched, self.mismatch)
        self.builder.position_at_end(matched)
