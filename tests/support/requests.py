from tabthink.tools.answers.queried_table import QueriedTable
from tabthink.tools.answers.table_set import TableSet
from tabthink.tools.sql.table import Table


def tables_of(frame, key=None):
    return TableSet.of(QueriedTable(Table(frame, key), ""))


def run_on(frame, request):
    with tables_of(frame) as tables:
        return tables.run_request(request)
