"""Which candidates give the best matched conditions?"""
