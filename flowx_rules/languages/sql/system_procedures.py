"""Classifies a call of a procedure that has no definition."""

from flowx_rules.languages.sql.effects import SqlEffects, UnresolvedReason
from flowx_rules.languages.sql.names import Name, parse_word_set

_PROCEDURES_WITHOUT_LINEAGE = parse_word_set("""
    sp_updatestats sp_createstats sp_autostats sp_recompile sp_refreshview sp_refreshsqlmodule sp_spaceused
    sp_getapplock sp_releaseapplock sp_set_session_context sp_addextendedproperty sp_updateextendedproperty
    sp_dropextendedproperty sp_addrolemember sp_droprolemember sp_help sp_helptext sp_helpindex sp_who sp_who2
    sp_columns sp_tables sp_pkeys sp_fkeys sp_describe_first_result_set sp_xml_preparedocument sp_xml_removedocument
    dbms_output dbms_stats dbms_lock dbms_session dbms_application_info raise_application_error
""")


def analyze_undefined_call(name: Name) -> SqlEffects:
    """Return the effects of calling `name` with unknown arguments: none, if it is a maintenance procedure."""
    if name[-1] == "sp_executesql":
        return SqlEffects(unresolved=(UnresolvedReason.DYNAMIC,))
    has_lineage = _PROCEDURES_WITHOUT_LINEAGE.isdisjoint(part.lower() for part in name)
    return SqlEffects(procedures=(name,) if has_lineage else ())
