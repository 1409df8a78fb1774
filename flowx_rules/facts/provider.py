"""The base class of the objects that supply recorded relations."""

from flowx_rules.datalog import Facts

_METHOD_PREFIX = "iter_"


class FactProvider:
    """Each method `iter_NAME` of a subclass yields the rows of the relation NAME. It runs when a rule needs them."""

    def collect_facts(self) -> Facts:
        method_names = [name for name in dir(type(self)) if name.startswith(_METHOD_PREFIX)]
        return {name.removeprefix(_METHOD_PREFIX): getattr(self, name) for name in method_names}
