"""What the screen, live and guest tests share."""
