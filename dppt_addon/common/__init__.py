"""What every part uses: errors, time limits, colour, and files that are whole."""
