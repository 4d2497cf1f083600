"""Who is calling, what they may do, and the audit log of what they did.

Other folders import the types in `callers` and the helpers beside each use case. They reach the use
cases themselves through `Bedside`: `access`, `keys`, `rates` and `audit_log`.
"""
