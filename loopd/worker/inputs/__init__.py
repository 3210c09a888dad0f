"""Finds out what an agent loads, in whichever process holds it. `contract/inputs.py` declares what is reported."""
