"""What a policy can ask for. Each effect is one module, which says how it is merged, described and replayed.

Effects say what a policy wants *now*. A policy repeats `Mute` or `MoveSchedule` at every decision for
as long as it wants them, and the setting comes back at the first decision that does not.
"""
