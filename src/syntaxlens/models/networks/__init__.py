"""The word-level networks: Dennis & Mehay's single layer, and Elman's recurrent one."""
