"""How hard is each word, region or sentence?"""
