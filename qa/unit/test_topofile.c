/* Topology files as people keep them, and as accidents leave them. */
#include "unit.h"

#include <glib/gstdio.h>
#include <string.h>
#include <unistd.h>

#include "topofile/topofile.h"

#define SWITCH "Switch\t36 \"S-000000000000000a\"\t\t# \"leaf\" base port 0 lid 1 lmc 0\n"
#define TO_HOST "[1]\t\"H-00000000000000b0\"[2](b2) \t\t# \"host\" lid 2 4xEDR\n"
#define HOST "Ca\t2 \"H-00000000000000b0\"\t\t# \"host\"\n"
#define TO_SWITCH(speed)                                                                           \
    "[2](b2) \t\"S-000000000000000a\"[1]\t\t# lid 2 lmc 0 \"leaf\" lid 1 " speed
#define ONE_LINK "a/leaf:1 b0/host:2 100\n"

enum { ROUNDS = 300, MAX_NODES = 12, MAX_PORTS = 6 };

static void describe_port(GString *text, const struct saved_port *port)
{
    g_string_append_printf(text, "%" G_GINT64_MODIFIER "x/%s:%u ", port->node->guid,
                           port->node->name ? port->node->name : "?", port->number);
}

/* A line for each link, or else for each problem. Frees both. */
static char *describe(struct topofile *file, GPtrArray *problems)
{
    GString *text = g_string_new(NULL);

    assert_true(!file == (problems->len > 0));
    for (unsigned i = 0; i < problems->len; i++)
        g_string_append_printf(text, "%s\n", (char *)problems->pdata[i]);
    for (unsigned i = 0; file && i < file->links->len; i++) {
        const struct saved_link *link = file->links->pdata[i];

        describe_port(text, &link->ends[0]);
        describe_port(text, &link->ends[1]);
        g_string_append_printf(text, "%g\n", link_lanes(&link->link) * link_lane_gbps(&link->link));
    }
    topofile_free(file);
    g_ptr_array_unref(problems);
    return g_string_free(text, FALSE);
}

static char *outcome_of(const char *text)
{
    GPtrArray *problems = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *copy = g_strdup(text);

    return describe(topofile_parse(copy, "f", problems), problems);
}

static void expect(const char *text, const char *expected)
{
    g_autofree char *outcome = outcome_of(text);

    assert_string_equal(outcome, expected);
}

static void a_cable_counts_once_at_its_slower_end(void **state)
{
    expect(SWITCH TO_HOST HOST TO_SWITCH("4xEDR"), ONE_LINK);
    expect(SWITCH TO_HOST HOST TO_SWITCH("1xEDR s=1 w=2 v=4"), "a/leaf:1 b0/host:2 25\n");
    expect(SWITCH TO_HOST HOST TO_SWITCH("4x???"), ONE_LINK);
    expect(SWITCH "[1] \"H-b0\"[2] # \"4xHDR\" lid 2 ?????", "a/leaf:1 b0/4xHDR:2 0\n");
    expect("Rt 2 \"R-c\"\n[1] \"S-A\"[3]", "c/?:1 a/?:3 0\n");
}

static void chassis_lines_and_external_ports_are_passed_over(void **state)
{
    expect("Chassis 1 (guid 0x8f10400400e2e)\nHostname: Ca1\n\n# Spine Nodes\n\n"
           "vendid=0x8f1\nswitchguid=0xa(a)\t# ISR9288 Spine 1 Chip 1\n" SWITCH
           "[13][ext 6]\t\"S-000000000000000c\"[14][ext 12]\t\t# \"line\" lid 3 4xFDR10\n"
           "[1][ext 1]\t\"H-00000000000000b0\"[2](b2) \t\t# \"host\" lid 2 4xEDR\n"
           "Non-Chassis Nodes\n" HOST "[2](b2) \t\"S-000000000000000a\"[1][ext 1]\t\t# lid 2\n",
           "a/leaf:13 c/line:14 40\n" ONE_LINK);
}

static void a_port_list_has_port_guids_and_empty_sockets(void **state)
{
    char text[] = "DR path slid 0; dlid 0; 0,1 -> new Switch {000000000000000a} portnum 0\n"
                  "SW     1  3 0x000000000000000a ?? ???                          'a - b'\n"
                  "SW     1  1 0x000000000000000a 4x EDR - CA     2  2 0x00000000000000b2 "
                  "( 'a - b' - 'Bob's' )\n"
                  "CA 2 2 0xb2 4x EDR - SW 1 1 0xa ( 'Bob's' - 'a - b' )\n";
    g_autoptr(GPtrArray) problems = g_ptr_array_new();
    struct topofile *file;

    expect(text, "a/a - b:1 b2/Bob's:2 100\n");
    file = topofile_parse(text, "f", problems);
    assert_true(file->has_port_guids);
    assert_int_equal(file->nodes->len, 2);
    assert_int_equal(((struct saved_node *)file->nodes->pdata[1])->type, NODE_ADAPTER);
    topofile_free(file);
}

static void a_log_with_both_formats_gives_node_guids(void **state)
{
    expect("CA 2 2 0xb2 4x EDR - SW 1 1 0xa ( 'host' - 'leaf' )\n" SWITCH TO_HOST, ONE_LINK);
}

static void a_word_processor_does_no_harm(void **state)
{
    expect("\ufeffSW 1 1 0xa 4x EDR – CA 2 2 0xb0 ( ‘leaf’ – ‘host’ )", ONE_LINK);
    expect(SWITCH "[1] “H-b0”[2] # “host” lid 2 4xEDR", ONE_LINK);
}

static void damage_is_named_with_its_line(void **state)
{
    static const char *const cases[][2] = {
        { "", "f:1: no topology starts here (\"\") or below; save one with: ibnetdiscover >FILE" },
        { "\n" TO_HOST TO_HOST, "f:2: the cable has no Switch, Ca or Rt line above it" },
        { SWITCH "caguid=0xb0\nC@ 2\n" TO_SWITCH(""),
          "f:4: the cable has no Switch, Ca or Rt line above it" },
        { "caguid=0xb1\n" HOST TO_SWITCH(""),
          "f:2: the node's id differs from the GUID above it, 0x00000000000000b1" },
        { "Switch 36 \"S-00zz\"\n" TO_HOST,
          "f:1: the node's id is not like \"S-0002c90300100000\"" },
        { "Switch 36 \"H-a\"", "f:1: the node's id is that of another kind of node" },
        { "Switch 256 \"S-a\"", "f:1: the number of ports is not from 1 to 255" },
        { SWITCH "[37] \"H-b\"[1]", "f:2: the node has no port 37, only 36" },
        { SWITCH "[0] \"H-b\"[1]",
          "f:2: the port number is not from 1 to 255, or its brackets are damaged" },
        { SWITCH "[1] \"H-0002c9", "f:2: the peer's id is not like \"S-0002c90300100000\"" },
        { SWITCH "[1] \"H-12345678901234567\"[1]",
          "f:2: the peer's id is not like \"S-0002c90300100000\"" },
        { SWITCH "[1] \"H-b\"", "f:2: the peer's port number is missing, or not from 1 to 255" },
        { SWITCH "1] \"H-b\"[1]", "f:2: a cable's record does not start with its [port]" },
        { SWITCH "[1] \"S-a\"[1]", "f:2: the port is cabled to itself" },
        { SWITCH "[2] \"H-c\"[1] # \"c\" lid 3 4xEDR" TO_HOST,
          "f:2: two records have run together on one line" },
        { SWITCH TO_HOST "[2] \"H-b0\"[2]",
          "f:3: port 2 of 0x00000000000000b0 has another cable on line 2" },
        { "SW 1 1 0xa 4x EDR - CA 2 2 0xb", "f:1: the line ends before the names of both ends" },
        { "SW 1 1 0xa 4x EDR CA 2 2 0xb ( 'a' - 'b' )", "f:1: the - before the peer is missing" },
        { "SW 1 1 0xa 4x E", "f:1: the line ends before its peer or its name" },
        { "SW 1 1 0xag 4x EDR 'a'", "f:1: a GUID is not like 0x0002c90300100000" },
    };

    for (unsigned i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *expected = g_strconcat(cases[i][1], "\n", NULL);

        expect(cases[i][0], expected);
    }
}

static void expect_of_file(const char *bytes, size_t size, off_t length, const char *ending)
{
    GPtrArray *problems = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = NULL, *outcome = NULL;
    int fd = g_file_open_tmp(NULL, &path, NULL);

    assert_int_equal(write(fd, bytes, size), size);
    assert_int_equal(ftruncate(fd, MAX(length, (off_t)size)), 0);
    close(fd);
    outcome = describe(topofile_load(path, problems), problems);
    g_unlink(path);
    assert_true(g_str_has_suffix(outcome, ending));
}

static void files_may_be_utf_16_or_hold_nul_but_not_be_huge(void **state)
{
    static const char with_nul[] = "$ ls\r\0\n" SWITCH TO_HOST;
    size_t size;
    g_autofree char *wide = g_convert(SWITCH TO_HOST, -1, "UTF-16", "UTF-8", NULL, &size, NULL);

    expect_of_file(wide, size, 0, ONE_LINK);
    expect_of_file(with_nul, sizeof(with_nul), 0, ONE_LINK);
    expect_of_file("\x1f\x8b", 2, 0, "is compressed; unpack it with gunzip\n");
    expect_of_file("", 0, 1LL << 36, "is larger than the limit of 256 MiB\n");
}

/* Random fabrics, written in random ways. */

struct sketch {
    GRand *random;
    unsigned count;
    struct {
        uint64_t guid;
        const char *name;
        struct {
            unsigned node, number; /* the number is 0 if there is no cable */
        } peers[MAX_PORTS + 1];
    } nodes[MAX_NODES];
    bool as_port_list;
    const char *gap, *line_end;
    GString *text, *expected;
};

#define PICK(sketch, choices) ((choices)[below(sketch, G_N_ELEMENTS(choices))])

static unsigned below(const struct sketch *sketch, unsigned limit)
{
    return (unsigned)g_rand_int_range(sketch->random, 0, (int)limit);
}

static void end_line(const struct sketch *sketch)
{
    static const char *const noise[] = {
        "",
        "[root@admin ~]# ibnetdiscover | tee \"S-a\"",
        "\033[01;32mroot@admin\033[00m:~$ ",
        "[1] 4242",
        "[1]+  Done",
        "[12345.678] mlx5_core: link up",
        "ibwarn: [4242] mad_rpc: _do_madrpc failed; dport (DR path slid 0; dlid 0; 0,1)",
        "Switch 3 is in rack 12",
        "CA 'mlx5_0'",
        "# [1] \"H-ff\"[1]",
    };

    g_string_append(sketch->text, sketch->line_end);
    if (!below(sketch, 4))
        g_string_append_printf(sketch->text, "%s%s", PICK(sketch, noise), sketch->line_end);
    if (!below(sketch, 9))
        g_string_append(sketch->text, "discovering 40%\r\033[K");
}

static void write_id(const struct sketch *sketch, unsigned node)
{
    const char *start = sketch->as_port_list ? "0x" : node % 2 ? "\"H-" : "\"S-";

    g_string_append_printf(sketch->text, "%s%0*" G_GINT64_MODIFIER "x%s", start,
                           (int)below(sketch, 17), sketch->nodes[node].guid,
                           sketch->as_port_list ? " " : "\"");
}

static void write_cable(const struct sketch *sketch, unsigned node, unsigned number)
{
    unsigned peer = sketch->nodes[node].peers[number].node;
    unsigned far = sketch->nodes[node].peers[number].number;
    const char *name = sketch->nodes[node].name, *peer_name = sketch->nodes[peer].name;
    GString *text = sketch->text;

    if (sketch->as_port_list) {
        g_string_append_printf(text, "%s %5u %2u ", node % 2 ? "CA" : "SW", node, number);
        write_id(sketch, node);
        g_string_append_printf(text, "4x HDR - %s %5u %2u ", peer % 2 ? "CA" : "SW", peer, far);
        write_id(sketch, peer);
        g_string_append_printf(text, "( '%s' - '%s' )", name, peer_name);
    } else {
        g_string_append_printf(text, "[%u]%s%s", number, node % 2 ? "(b1) " : "[ext 7]",
                               sketch->gap);
        write_id(sketch, peer);
        g_string_append_printf(text, "[%u]%s%s# \"%s\" lid %u 4xHDR", far, peer % 2 ? "(b1) " : "",
                               sketch->gap, peer_name, peer);
    }
    end_line(sketch);
    if (node * (MAX_PORTS + 1) + number < peer * (MAX_PORTS + 1) + far)
        g_string_append_printf(
            sketch->expected, "%" G_GINT64_MODIFIER "x/%s:%u %" G_GINT64_MODIFIER "x/%s:%u 200\n",
            sketch->nodes[node].guid, name, number, sketch->nodes[peer].guid, peer_name, far);
}

static void write_node(const struct sketch *sketch, unsigned node)
{
    if (!sketch->as_port_list) {
        g_string_append_printf(sketch->text, "%s%s%u ", node % 2 ? "Ca" : "Switch", sketch->gap,
                               MAX_PORTS);
        write_id(sketch, node);
        g_string_append_printf(sketch->text, "%s# \"%s\"", sketch->gap, sketch->nodes[node].name);
        end_line(sketch);
    }
    for (unsigned number = 1; number <= MAX_PORTS; number++)
        if (sketch->nodes[node].peers[number].number)
            write_cable(sketch, node, number);
}

static struct sketch sketch_new(GRand *random)
{
    static const char *const names[] = {
        "node1 HCA-1", "a # b", "say \"hi\"", "it's", "[1] x", "é"
    };
    static const char *const gaps[] = { "\t", " ", "        ", "", "\xc2\xa0" };
    static const char *const line_ends[] = { "\n", "\r\n", "\r\r\n", "  \n", "\r" };
    struct sketch sketch = { random, .text = g_string_new(NULL), .expected = g_string_new(NULL) };

    sketch.count = 2 + below(&sketch, MAX_NODES - 1);
    sketch.as_port_list = !below(&sketch, 3);
    sketch.gap = PICK(&sketch, gaps);
    sketch.line_end = PICK(&sketch, line_ends);
    for (unsigned node = 0; node < sketch.count; node++) {
        sketch.nodes[node].guid =
            ((uint64_t)g_rand_int(random) << below(&sketch, 29) << 4) + node + 1;
        sketch.nodes[node].name = PICK(&sketch, names);
    }
    for (unsigned i = 0; i < 3 * sketch.count; i++) {
        unsigned one = below(&sketch, sketch.count), near = 1 + below(&sketch, MAX_PORTS / 2);
        unsigned other = below(&sketch, sketch.count),
                 far = MAX_PORTS - below(&sketch, MAX_PORTS / 2);

        if (sketch.nodes[one].peers[near].number || sketch.nodes[other].peers[far].number)
            continue;
        sketch.nodes[one].peers[near].node = other;
        sketch.nodes[one].peers[near].number = far;
        sketch.nodes[other].peers[far].node = one;
        sketch.nodes[other].peers[far].number = near;
    }
    for (unsigned node = 0; node < sketch.count; node++)
        write_node(&sketch, node);
    return sketch;
}

static void any_spelling_gives_the_same_links_and_no_damage_crashes(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(91);

    for (unsigned round = 0; round < ROUNDS; round++) {
        struct sketch sketch = sketch_new(random);
        GString *text = sketch.text;

        expect(text->str, sketch.expected->str);
        for (unsigned blow = 0; blow < 8 && text->len; blow++) {
            g_autofree char *outcome = NULL;

            text->str[below(&sketch, text->len)] = PICK(&sketch, "\"'[]()#-\n\r\033\xc2 09x");
            g_string_erase(text, below(&sketch, text->len), 1);
            outcome = outcome_of(text->str);
            assert_true(g_utf8_validate(outcome, -1, NULL) && !strchr(outcome, '\033'));
        }
        g_string_free(sketch.text, TRUE);
        g_string_free(sketch.expected, TRUE);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cable_counts_once_at_its_slower_end),
        cmocka_unit_test(chassis_lines_and_external_ports_are_passed_over),
        cmocka_unit_test(a_port_list_has_port_guids_and_empty_sockets),
        cmocka_unit_test(a_log_with_both_formats_gives_node_guids),
        cmocka_unit_test(a_word_processor_does_no_harm),
        cmocka_unit_test(damage_is_named_with_its_line),
        cmocka_unit_test(files_may_be_utf_16_or_hold_nul_but_not_be_huge),
        cmocka_unit_test(any_spelling_gives_the_same_links_and_no_damage_crashes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
