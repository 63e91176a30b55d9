<!-- Written at every start. ClickHouse's defaults suit a large machine of its own; these suit a guest on a small one. -->
<clickhouse>
    <listen_host>127.0.0.1</listen_host>
    <tcp_port>%[1]d</tcp_port>
    <users_config>users.xml</users_config>
    <timezone>UTC</timezone>

    <max_server_memory_usage>%[2]d</max_server_memory_usage>
    <!-- No new merge starts while merges hold this much, which leaves room for queries. -->
    <merges_mutations_memory_usage_soft_limit>%[4]d</merges_mutations_memory_usage_soft_limit>
    <!-- A cgroup's usage includes every other process in the container. -->
    <memory_worker_use_cgroup>0</memory_worker_use_cgroup>
    <memory_worker_dynamic_hard_limit>0</memory_worker_dynamic_hard_limit>
    <mark_cache_size>67108864</mark_cache_size>
    <index_mark_cache_size>16777216</index_mark_cache_size>
    <uncompressed_cache_size>0</uncompressed_cache_size>

    <merge_tree>
        <!-- Every merge would hash every value for statistics that these queries have no use for. -->
        <auto_statistics_types/>
        <!-- Every insert makes a part. Merging more of them at a time rewrites each row less often. -->
        <merge_selector_base>12</merge_selector_base>
        <!-- Setting up the default, ZSTD, takes longer than writing a small part's marks and keys. -->
        <marks_compression_codec>LZ4</marks_compression_codec>
        <primary_key_compression_codec>LZ4</primary_key_compression_codec>
        <!-- Parts that were merged away hold disk and deleted text until they are cleaned up. -->
        <cleanup_delay_period>10</cleanup_delay_period>
        <max_cleanup_delay_period>60</max_cleanup_delay_period>
    </merge_tree>

    <backups><allowed_path>%[3]s</allowed_path></backups>
</clickhouse>
