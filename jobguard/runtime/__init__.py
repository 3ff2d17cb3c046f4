"""What runs unattended, the check and the sweep, and the controls that steer them."""
