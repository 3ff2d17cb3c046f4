"""The entries of a window: `grammar` reads them, and `calendar` combines them into the times that are open."""
