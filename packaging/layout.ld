/* The kernel maps a program's code in blocks around each page that runs. Keeping apart the crates that most starts never
   enter leaves their blocks unmapped. A pattern that stops matching costs memory, and nothing else. */
SECTIONS {
  .text.rare : {
    *(.text.*aws_* .text.*rustls* .text.*webpki* .text.*4ring* .text.*2h2* .text.*h2..* .text.*xmlparser* .text.*regex_lite*)
    *libring*:*(.text*)
    *(.text.*hickory* .text.*moka* .text.*crossbeam* .text.*dhcproto* .text.*hadris* .text.*fatfs*)
    *(.text.*clap_complete* .text.*clap_mangen* .text.*gimli* .text.*addr2line* .text.*demangle*)
  }
  .text.first_start : {
    *(.text.*hyper* .text.*tokio* .text.*reqwest* .text.*futures* .text.*4http* .text.*http..* .text.*tower* .text.*3url*)
  }
} INSERT AFTER .text;
