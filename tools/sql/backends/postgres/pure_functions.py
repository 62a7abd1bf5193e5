"""The functions of PostgreSQL that written SQL may call. Each depends on its arguments alone."""

_NUMBERS = """
    abs acos acosd acosh asin asind asinh atan atan2 atan2d atand atanh cbrt ceil ceiling cos cosd
    cosh cot cotd degrees div erf erfc exp factorial floor gcd lcm ln log log10 min_scale mod pi pow
    power radians round scale sign sin sind sinh sqrt tan tand tanh trim_scale trunc width_bucket
"""
_TEXT = """
    ascii bit_count bit_length btrim casefold char_length character_length chr concat concat_ws
    convert_from convert_to decode encode format initcap is_normalized left length like_escape lower
    lpad ltrim md5 normalize octet_length overlay position quote_ident quote_literal quote_nullable
    regexp_count regexp_instr regexp_like regexp_match regexp_matches regexp_replace
    regexp_split_to_array regexp_split_to_table regexp_substr repeat replace reverse right rpad
    rtrim sha256 similar_to_escape split_part starts_with string_to_array string_to_table strpos
    substr substring to_char to_hex to_number translate upper
"""
_SEARCH = """
    phraseto_tsquery plainto_tsquery to_tsquery to_tsvector ts_rank ts_rank_cd websearch_to_tsquery
"""
_DATES = """
    age date_add date_bin date_part date_subtract date_trunc extract isfinite justify_days
    justify_hours justify_interval make_date make_interval make_time make_timestamp
    make_timestamptz overlaps timezone to_date to_timestamp
"""
_AGGREGATES = """
    any_value array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count covar_pop covar_samp
    every max min mode percentile_cont percentile_disc range_agg range_intersect_agg regr_avgx
    regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy stddev
    stddev_pop stddev_samp string_agg sum var_pop var_samp variance
"""
_WINDOWS = """
    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank
    row_number
"""
_LISTS = """
    array_append array_cat array_dims array_fill array_length array_lower array_ndims array_position
    array_positions array_prepend array_remove array_replace array_reverse array_sort
    array_to_string array_upper cardinality generate_series generate_subscripts trim_array unnest
"""
_RANGES = """
    daterange int4range int8range isempty lower_inc lower_inf numrange range_merge tsrange
    tstzrange upper_inc upper_inf
"""
# Each comes as json_… and as jsonb_….
_JSON = """
    agg array_elements array_elements_text array_length build_array build_object each each_text
    extract_path extract_path_text object object_agg object_keys strip_nulls to_record to_recordset
    typeof
"""
_OTHERS = """
    array_to_json bool date enum_first enum_last enum_range float4 float8 host int2 int4 int8
    interval jsonb_exists jsonb_path_exists jsonb_path_match jsonb_path_query jsonb_path_query_array
    jsonb_path_query_first jsonb_pretty jsonb_set masklen money name network num_nonnulls num_nulls
    numeric pg_typeof row_to_json text time timestamp timestamptz timetz to_json to_jsonb varchar
"""
_PLAIN = [_NUMBERS, _TEXT, _SEARCH, _DATES, _AGGREGATES, _WINDOWS, _LISTS, _RANGES, _OTHERS]

PURE = frozenset(" ".join(_PLAIN).split()) | {
    f"{kind}_{name}" for kind in ("json", "jsonb") for name in _JSON.split()
}

# Each with the type of its result.
CLOCKS = {
    **dict.fromkeys(["now", "transaction_timestamp", "statement_timestamp"], "timestamptz"),
    "current_timestamp": "timestamptz",
    "localtimestamp": "timestamp",
    "current_date": "date",
    "current_time": "timetz",
    "localtime": "time",
}
