/* What start-up code and a compiler's own library would give a DLL. backends/cpu/zig.py links with neither. */
#pragma once

/* Windows gives each thread a copy of what lies between these marks, and the linker sorts thread-locals there. */
__attribute__((section(".tls"))) static char nf_tls_start;
__attribute__((section(".tls$ZZZ"))) static char nf_tls_end;
unsigned _tls_index;
const struct {
    void *start, *end, *index, *callbacks;
    unsigned zero_fill, characteristics;
} _tls_used = {&nf_tls_start, &nf_tls_end, &_tls_index};

/* Runs the constructors when the DLL is loaded. The linker lists them after one other word, and ends with a null. */
extern void (*const __CTOR_LIST__[])(void);
int nf_enter(void *module, unsigned reason, void *reserved) {
    const unsigned process_attach = 1;
    for (int k = 1; reason == process_attach && __CTOR_LIST__[k]; k++)
        __CTOR_LIST__[k]();
    return 1;
}

/* Division of 128-bit integers, for the assumptions of compiled loops. Their operands nearly always fit 64 bits. */
__int128 __divti3(__int128 a, __int128 b) {
    unsigned __int128 rest = a < 0 ? -a : a, divisor = b < 0 ? -b : b, quotient = 0;
    if ((rest | divisor) >> 64 == 0)
        quotient = (unsigned long long)rest / (unsigned long long)divisor;
    else
        for (int bit = 127; bit >= 0; bit--)
            if (rest >> bit >= divisor)
                rest -= divisor << bit, quotient |= (unsigned __int128)1 << bit;
    return (a ^ b) < 0 ? -quotient : quotient;
}

__int128 __modti3(__int128 a, __int128 b) { return a - __divti3(a, b) * b; }

#ifdef __x86_64__
/* A function with a large frame calls this to touch each of its pages in turn. Windows has it under another name. */
__attribute__((naked)) void ___chkstk_ms(void) { __asm__("jmp *__imp___chkstk(%rip)"); }
#endif

/* Microsoft's library has this one under another name too. */
float _hypotf(float, float);
float hypotf(float a, float b) { return _hypotf(a, b); }
