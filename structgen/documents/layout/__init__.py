"""Characters with their positions to text in reading order, whether a PDF or OCR supplied them.

Glyphs become `phrases`, phrases that line up become `grids`, `sides` parts the blocks that only stand beside
each other, a grid's lines become `rows`, a page becomes `blocks` in reading order, and `pages` joins the
tables that run on. Distances are in ems of the text at hand, and no step knows a word of any language.
"""
