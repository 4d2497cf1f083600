"""All compiled code. Only the library may use it.

Import a kernel from its own module, so that a process loads only those that it runs.
"""
