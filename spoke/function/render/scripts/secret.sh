# Python's runtime logs its arguments, so launcher.py reads the real parameters.
hubward_auth_placeholder=from-the-environment
