"""Does a model use what it encodes, and where?"""
