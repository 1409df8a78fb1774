"""An abstract interpreter for notebooks and Python files. It never executes or imports the code that it reads.

`runner.analyze_notebook` is the entry point. The package imports nothing here, so that `source` and `effects` are
cheap to import.
"""
