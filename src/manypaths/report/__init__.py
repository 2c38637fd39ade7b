"""Charts, HTML, terminal and notebook views."""
