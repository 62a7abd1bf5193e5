"""The functions that written SQL may call. Each depends on its arguments alone."""

_OPERATORS = "+ - * / // % ** ^ @ & | << >> ~ ~~ !~~ ~~* !~~* ~~~ || ^@ && @> <@ !__postfix"
_NUMBERS = """
    abs acos add asin atan atan2 cbrt ceil ceiling cos cot degrees divide even exp factorial fdiv
    floor fmod gcd greatest isfinite isinf isnan lcm least ln log log10 log2 mod multiply pi pow
    power radians round round_even sign sin sqrt subtract tan trunc xor
"""
_TEXT = """
    ascii char_length character_length chr concat concat_ws contains damerau_levenshtein editdist3
    ends_with format hamming ilike_escape instr jaccard jaro_similarity jaro_winkler_similarity
    lcase left len length levenshtein like_escape lower lpad ltrim md5 nfc_normalize
    not_ilike_escape not_like_escape ord overlay position prefix printf regexp_escape regexp_extract
    regexp_extract_all regexp_full_match regexp_matches regexp_replace regexp_split_to_array
    regexp_split_to_table repeat replace reverse right rpad rtrim split split_part starts_with
    str_split str_split_regex string_split string_split_regex string_to_array strip_accents strlen
    strpos substr substring suffix translate trim ucase unicode upper
"""
_DATES = """
    age century date_add date_diff date_part date_sub date_trunc datediff datepart datesub datetrunc
    day dayname dayofmonth dayofweek dayofyear days_in_month decade epoch epoch_ms hour isodow
    isoyear julian last_day make_date make_time make_timestamp microsecond millisecond minute month
    monthname quarter second strftime strptime time_bucket timezone to_centuries to_days to_decades
    to_hours to_microseconds to_milliseconds to_minutes to_months to_quarters to_seconds
    to_timestamp to_weeks to_years try_strptime week weekday weekofyear year yearweek date
"""
_AGGREGATES = """
    any_value approx_count_distinct approx_quantile arbitrary arg_max arg_min argmax argmin
    array_agg avg bool_and bool_or corr count count_if count_star countif covar_pop covar_samp
    entropy favg first fsum geomean geometric_mean group_concat histogram kurtosis last list listagg
    mad max max_by mean median min min_by mode percentile_cont percentile_disc product quantile
    quantile_cont quantile_disc regr_intercept regr_r2 regr_slope sem skewness stddev stddev_pop
    stddev_samp string_agg sum var_pop var_samp variance wavg weighted_avg
"""
_WINDOWS = """
    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank
    row_number
"""
_LISTS = """
    array_contains array_extract array_has array_length array_position array_slice array_to_string
    flatten generate_series generate_subscripts list_any_value list_append list_apply list_avg
    list_concat list_contains list_count list_distinct list_element list_extract list_filter
    list_first list_has list_has_all list_has_any list_intersect list_last list_max list_median
    list_min list_position list_reduce list_reverse list_reverse_sort list_slice list_sort list_sum
    list_transform list_unique list_value range row struct_extract struct_pack unnest
"""
_OTHERS = "coalesce if ifnull nullif typeof"

PURE = frozenset(
    " ".join([_OPERATORS, _NUMBERS, _TEXT, _DATES, _AGGREGATES, _WINDOWS, _LISTS, _OTHERS]).split()
)

# These give the date that the sandbox was told, and never read the clock.
TODAY = frozenset({"current_date", "today"})
NOW = frozenset({"now", "get_current_timestamp", "current_localtimestamp"})
