"""What the HTTP interfaces share. It has no routes, and other folders may use each module.

For requests that come in: `auth`, `deadlines`, `problems`, `downloads`, `observer` and `metrics`.
For those that go out: `fetching`, and `elements` to read the JSON that comes back.
"""
