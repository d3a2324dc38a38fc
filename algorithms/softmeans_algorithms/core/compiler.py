"""Turns a function into machine code, with only those stages of numba and LLVM that ours need.

By itself, numba copies each callee into its callers, and optimises every copy again at each level.
Here a function becomes one object file, which calls others by name.
"""

from collections.abc import Callable
from enum import IntEnum, auto
from typing import Any, NamedTuple

from llvmlite import binding
from numba import _dynfunc
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.bytecode import ByteCode, FunctionIdentity
from numba.core.funcdesc import PythonFunctionDescriptor
from numba.core.itanium_mangler import mangle
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.targetconfig import ConfigStack

from softmeans_algorithms.core.lowering import LeanLower, makes_arrays, with_stand_ins

# Only the fast-math flags that leave NaN and infinity alone. Reordering lets sums vectorise; the
# order is fixed at compile time, so results still repeat to the bit.
OPTIONS = {"nopython": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}

# numba's others serve closures, comprehensions, `with`, and fusing expressions on whole arrays.
_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.RewriteSemanticConstants,
    untyped_passes.DeadBranchPrune,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.InlineOverloads,
    typed_passes.IRLegalization,
)

_context = cpu_target.target_context
_codegen = _context.codegen()
_loaded: set[str] = set()

TARGET = _codegen.magic_tuple()
"""The system, the model of CPU and its features."""


class Form(IntEnum):
    KERNEL = auto()  # An object file, with an entry from Python.
    SUBROUTINE = auto()  # An object file.
    COPIED = auto()  # LLVM code, which each caller copies.
    INLINED = auto()  # The same, counting no references.


class Code(NamedTuple):
    """A function, compiled for some types of argument."""

    descriptor: Any  # Its symbol and its types.
    objects: dict[str, bytes]  # Its own object file and those of all that it calls, by symbol.
    bitcode: bytes = b""  # In place of its own object file, if it is to be copied.
    environment: Any = None  # The Python objects that a kernel's entry uses.


def build(function: Callable[..., Any], arguments: tuple[Any, ...], form: Form, tag: str) -> Code:
    """`tag` sets its symbol apart from those of the function's other versions."""
    flags, unit = compiler.Flags(), _Unit()
    cpu_target.options.parse_as_flags(flags, OPTIONS)
    is_copied = form >= Form.COPIED
    with ConfigStack().enter(flags):
        state = _typed(function, arguments, flags)
        descriptor = PythonFunctionDescriptor.from_specialized_function(
            *(state.func_ir, state.typemap, state.return_type, state.calltypes),
            mangler=lambda name, *_, **__: mangle(name, (), abi_tags=[tag]),
            inline=is_copied,
            noalias=False,
            abi_tags=(),
        )
        counts = form is not Form.INLINED and makes_arrays(state)
        context = state.targetctx.subtarget(enable_nrt=counts)
        with context.push_code_library(unit):
            lower = LeanLower(context, unit, descriptor, state.func_ir, metadata={})
            lower.lower()
            module, name = unit.take(descriptor.mangled_name), descriptor.mangled_name
            descriptor.typemap = descriptor.calltypes = None
            if is_copied:
                module.get_function(name).linkage = "linkonce_odr"
                return Code(descriptor, unit.objects, module.as_bitcode())
            _optimise(module)
            if form is Form.KERNEL:  # Optimising its entry would take long, and gain nothing.
                lower.context.enable_nrt = True
                lower.create_cpython_wrapper(release_gil=True)
                module.link_in(unit.take(descriptor.llvm_cpython_wrapper_name))
    objects = unit.objects | {name: _codegen._tm.emit_object(module)}
    return Code(descriptor, objects, environment=lower.env)


def load(kernel: Code) -> Callable[..., Any]:
    """Put a kernel's machine code into this process, and return its entry."""
    rtsys.initialize(_context)
    engine, descriptor = _codegen._engine._ee, kernel.descriptor
    for symbol in sorted(kernel.objects.keys() - _loaded):
        engine.add_object_file(binding.ObjectFileRef.from_data(kernel.objects[symbol]))
        _loaded.add(symbol)
    engine.finalize_object()
    _codegen.set_env(descriptor.env_name, kernel.environment)
    address = engine.get_function_address(descriptor.llvm_cpython_wrapper_name)
    entry: Callable[..., Any] = _dynfunc.make_function(
        descriptor.lookup_module(), descriptor.qualname, "", address, kernel.environment, ()
    )
    return entry


def _typed(function: Callable[..., Any], arguments: tuple[Any, ...], flags: Any) -> Any:
    typing = cpu_target.typing_context
    state = compiler.CompilerBase(typing, _context, None, arguments, None, flags, {}).state
    state.func_id = FunctionIdentity.from_function(with_stand_ins(function))
    state.bc = ByteCode(state.func_id)
    passes = compiler.PassManager("typing")
    for stage in _PASSES:
        passes.add_pass(stage)
    passes.finalize()
    passes.run(state)
    return state


class _Unit:
    """Stands in for numba's code library, to take a function's LLVM code and note its callees."""

    def __init__(self) -> None:
        self.create_ir_module = _codegen._create_empty_module
        self.objects: dict[str, bytes] = {}
        self._copied: dict[bytes, None] = {}  # Ordered, so that the machine code repeats.

    def add_ir_module(self, module: Any) -> None:
        self._module = binding.parse_assembly(str(module))

    def add_linking_library(self, callee: Any) -> None:
        if isinstance(callee, Code):
            self.objects |= callee.objects
            self._copied[callee.bitcode] = None
        elif callee is not rtsys.library:  # One of numba's own functions.
            self._copied[callee._get_module_for_linking().as_bitcode()] = None

    def take(self, exported: str) -> Any:
        """The module, with its callees copied in, and rid of most of what lowering left."""
        module, copied, self._copied = self._module, self._copied, {}
        for bitcode in filter(None, copied):
            module.link_in(binding.parse_bitcode(bitcode))
        if any(each.name.startswith("numba.dynamic") for each in module.global_variables):
            raise TypeError(f"{exported} holds an address in this process, so it cannot be cached.")
        for function in module.functions:
            if not function.is_declaration and function.name != exported:
                function.linkage = "internal"
        passes = binding.ModulePassManager()
        passes.add_always_inliner_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_jump_threading_pass()  # Or the next hides the counters of `for` loops.
        passes.add_simplify_cfg_pass()
        passes.add_refprune_pass()
        passes.run(module, _pass_builder())
        return module


def _optimise(module: Any) -> None:
    builder = _pass_builder()
    passes = builder.getModulePassManager()
    passes.add_refprune_pass()
    passes.run(module, builder)


def _pass_builder() -> Any:
    tuning = binding.PipelineTuningOptions(speed_level=2)  # Level 3 makes no kernel faster.
    tuning.loop_vectorization, tuning.slp_vectorization = True, False
    return binding.PassBuilder(_codegen._tm, tuning)
