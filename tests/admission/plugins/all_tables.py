"""Each built-in plugin's `EXAMPLES`, by the plugin's name."""

import importlib

from devtools.catalogue import built_in_modules

TABLES = {
    name: importlib.import_module(
        f"tests.admission.plugins.tables.{module.__name__.rpartition('.')[2]}"
    ).EXAMPLES
    for name, module in built_in_modules().items()
}
