"""Answers made fit to hand on: as a page, a workbook, a chart, or a notebook's cell."""
