/* An ATmega328P in simavr, for ctypes: its UART, its input pins, an encoder that spins, and a log of what it puts out. */
#include <simavr/avr_ioport.h>
#include <simavr/avr_uart.h>
#include <simavr/sim_avr.h>
#include <simavr/sim_elf.h>
#include <stdlib.h>

enum { SENT, STEP, DIRECTION, TICK, EVENTS = 1 << 16, QUEUE = 1 << 16, ENCODER_SHIFT = 2 };
enum { TIMER2_COMPA = 7, UCSR0B = 0xC1 };

static avr_t *avr;
static struct { int64_t cycle, kind, value; } events[EVENTS];
static int logged, levels, phase, counts_left, count_cycles;
static uint16_t queue[QUEUE], queued, fed;

static void note(avr_irq_t *irq, uint32_t value, void *kind) {
    if ((long)kind != SENT && irq->value == value) return;
    if (logged == EVENTS) abort();
    events[logged].cycle = avr->cycle, events[logged].kind = (long)kind, events[logged++].value = value;
}

/* Port D's pins 2 to 5, held against the pull-ups. */
void drive(int mask, int high) {
    levels = (levels & ~mask) | (high & mask);
    avr_ioport_external_t outside = {.name = 'D', .mask = 0x3C, .value = levels};
    avr_ioctl(avr, AVR_IOCTL_IOPORT_SET_EXTERNAL('D'), &outside);
    for (int pin = 2; pin < 6; pin++) avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('D'), pin), levels >> pin & 1);
}

static avr_cycle_count_t count(avr_t *chip, avr_cycle_count_t when, void *unused) {
    int way = counts_left > 0 ? 1 : -1;
    phase = (phase + way) & 3;
    drive(3 << ENCODER_SHIFT, (phase ^ phase >> 1) << ENCODER_SHIFT);
    return (counts_left -= way) ? when + count_cycles : 0;
}

void spin(int counts, int cycles) {
    counts_left += counts, count_cycles = cycles;
    avr_cycle_timer_cancel(avr, count, NULL);
    if (counts_left) avr_cycle_timer_register(avr, cycles, count, NULL);
}

/* simavr's UART takes 11 bits for a byte, so they are fed at that pace. */
static avr_cycle_count_t feed(avr_t *chip, avr_cycle_count_t when, void *unused) {
    if (fed != queued) avr_raise_irq(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_INPUT), queue[fed++]);
    return when + 11 * 32;
}

void send_byte(int byte) { queue[queued++] = byte; }

uint8_t *memory(void) { return avr->data; }

void *log_of_events(void) { return events; }

/* Returns how many events it has logged, or -1 if the chip has crashed. */
int run_until(int64_t cycle) {
    for (logged = 0; (int64_t)avr->cycle < cycle;)
        if (avr_run(avr) != cpu_Running) return -1;
    return logged;
}

int power_up(const char *path) {
    elf_firmware_t firmware = {0};
    uint32_t plain = 0;
    if (avr) avr_terminate(avr);
    if (elf_read_firmware(path, &firmware) || !(avr = avr_make_mcu_by_name("atmega328p")) || avr_init(avr)) return -1;
    firmware.frequency = 16000000;
    avr_load_firmware(avr, &firmware);
    /* simavr starts with the transmitter on, unlike the chip, and never frees its buffer once that is turned off. */
    avr->data[UCSR0B] = 0;
    avr_ioctl(avr, AVR_IOCTL_UART_SET_FLAGS('0'), &plain);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_UART_GETIRQ('0'), UART_IRQ_OUTPUT), note, (void *)SENT);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('B'), 1), note, (void *)STEP);
    avr_irq_register_notify(avr_io_getirq(avr, AVR_IOCTL_IOPORT_GETIRQ('B'), 2), note, (void *)DIRECTION);
    avr_irq_register_notify(avr_get_interrupt_irq(avr, TIMER2_COMPA) + AVR_INT_IRQ_RUNNING, note, (void *)TICK);
    levels = phase = counts_left = queued = fed = 0;
    drive(0, 0);
    avr_cycle_timer_register(avr, 1, feed, NULL);
    return 0;
}
