"""Keeping kernels' machine code on disk.

Numba's one public hook, NUMBA_CACHE_LOCATOR_CLASSES, does not serve: it holds for the whole
process, and takes a kernel's stamp before the callees below it are defined. So `pyproject.toml`
bounds Numba's version, and a hook that has gone or changed means plain compiling.
"""

import logging
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.runtime import rtsys

from offloom.core.digests import digest
from offloom.core.jit.dependencies import UnknownInputError, argument_classes, stamp

_CHANGED_HOOK = (AttributeError, ImportError, TypeError)


class KernelCache(FunctionCache):
    """One kernel's machine code, in files named after its inputs and its argument types.

    Numba's own cache sees edits in the kernel's file alone. It also keeps an index, which a
    Ctrl-C or two first runs at once can leave pointing at the wrong code.
    """

    def __init__(self, compiled: Any) -> None:
        super().__init__(compiled.py_func)
        self.compiled, self.kernel_name = compiled, self._impl.filename_base
        self.files = IndexDataCacheFile(self.cache_path, self.kernel_name, "")

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        """Numba would first import all that it can compile, and SciPy. Loading needs neither."""
        # A power cut can leave half a file.
        with suppress(OSError, EOFError, UnpicklingError, UnknownInputError, *_CHANGED_HOOK):
            rtsys.initialize(target_context)
            data = self.files._load_data(self._file_name(signature, target_context.codegen()))
            return self._impl.rebuild(target_context, data)
        return None

    def save_overload(self, signature: Any, data: Any) -> None:
        try:
            current = stamp(self.compiled)
            # If the program has set a constant since, the code may hold either value.
            if current == stamp(self.compiled, again=True) and self._impl.check_cachable(data):
                self._impl.locator.ensure_cache_path()
                self._delete_other_than(current)
                name = self._file_name(signature, data.codegen)
                self.files._save_data(name, self._impl.reduce(data))
        except (OSError, UnknownInputError, *_CHANGED_HOOK) as error:  # It costs only time.
            logging.getLogger(__name__).debug("%s is not cached: %s", self.kernel_name, error)

    def _delete_other_than(self, current: str) -> None:
        if self.compiled.py_func.__closure__:  # Its siblings from one factory share its name.
            return
        for file in Path(self.cache_path).glob(f"{self.kernel_name}.*.nbc"):
            if current not in file.name:
                file.unlink(missing_ok=True)

    def _file_name(self, signature: Any, codegen: Any) -> str:
        types = digest([repr(signature), argument_classes(signature), codegen.magic_tuple()])
        return f"{self.kernel_name}.{stamp(self.compiled)}.{types}.nbc"
