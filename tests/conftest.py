pytest_plugins = ["machine"]
