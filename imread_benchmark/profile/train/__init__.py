"""`train compare`: does the input pipeline hold training back, and what fixes that?"""
