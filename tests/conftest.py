pytest_plugins = ["machine", "conditions"]
