"""Modules that wait until they are used, since a fit should not pay for analyses that never run."""

from importlib import import_module


class Deferred:
    def __init__(self, module: str) -> None:
        self._module = module

    def __getattr__(self, name: str) -> object:
        value = vars(self)[name] = getattr(import_module(self._module), name)
        return value


def deferred(package: str, modules: str) -> list[Deferred]:
    return [Deferred(f"linmod.{package}.{module}") for module in modules.split()]
