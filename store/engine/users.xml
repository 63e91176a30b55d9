<!-- Written at every start. -->
<clickhouse>
    <profiles>
        <default/>
        <boot>
            <max_sessions_for_user>1</max_sessions_for_user>
        </boot>
        <tracegrade>
            <!-- Compiling a query stalls it for longer than it saves on batches of this size. -->
            <compile_expressions>0</compile_expressions>
            <compile_aggregate_expressions>0</compile_aggregate_expressions>
            <compile_sort_description>0</compile_sort_description>
            <!-- This engine has no logs for these to go to. -->
            <log_queries>0</log_queries>
            <log_processors_profiles>0</log_processors_profiles>
            <query_profiler_real_time_period_ns>0</query_profiler_real_time_period_ns>
            <query_profiler_cpu_time_period_ns>0</query_profiler_cpu_time_period_ns>
            <memory_profiler_step>0</memory_profiler_step>
            <max_bytes_before_external_group_by>%[2]d</max_bytes_before_external_group_by>
            <max_bytes_before_external_join>%[2]d</max_bytes_before_external_join>
            <max_bytes_before_external_sort>%[2]d</max_bytes_before_external_sort>
        </tracegrade>
    </profiles>
    <users>
        <!-- The engine logs in as this user to boot, so it can have no password. It may have one session,
             which the boot holds from before the port opens. Withholding rights would not be enough, as
             the file() function asks for none here. -->
        <default>
            <password/>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>boot</profile>
            <grants><query>GRANT SYSTEM LISTEN ON *.*</query></grants>
        </default>
        <tracegrade>
            <password_sha256_hex>%[1]x</password_sha256_hex>
            <networks><ip>127.0.0.1</ip></networks>
            <profile>tracegrade</profile>
            <access_management>1</access_management>
        </tracegrade>
    </users>
</clickhouse>
