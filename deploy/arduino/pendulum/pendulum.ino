// The cart of hil's pendulum example, for an Arduino Uno or Nano (ATmega328P at 16 MHz) with a step/dir driver.
//
//   sends, each millisecond   S travel turn switch   steps, encoder counts, and -1, 0 or 1 (2: both are open)
//   takes                     U -1.250               the acceleration in m/s^2, with exactly three decimals
//                             X                      brake
//
// It also brakes when commands cease, and when it runs onto a limit switch. It has been run only in a simulator.
// It takes the UART and timer 2, and stops timer 0's interrupt: Serial, millis(), delay() and tone() are not to be used.

#include <Arduino.h>
#include <util/atomic.h>

// ---- Pins: any of 2 to 19

constexpr uint8_t ENCODER_A = 2, ENCODER_B = 3;
constexpr uint8_t LEFT_SWITCH = 4, RIGHT_SWITCH = 5;  // normally closed, to ground, so a broken wire stops the cart
constexpr uint8_t ENABLE = 8;                         // low enables the driver
constexpr uint8_t STEP = 9, DIRECTION = 10;

// ---- Mechanics

constexpr bool CART_REVERSED = false;  // `travel` must rise towards the right switch
constexpr bool POLE_REVERSED = false;  // `turn` must rise anticlockwise, seen with that switch on the right
constexpr float STEP_LENGTH = 50e-6;   // m: 40 teeth of 2 mm, 200 steps, 8 microsteps. `inputs.travel.scale` in the rig
constexpr float TOP_SPEED = 1.25;      // m/s
constexpr float TOP_ACCEL = 30;        // m/s^2, and what it brakes at. The motor must manage it without losing steps
constexpr float SWITCH_GAP = 0.03;     // m from where a switch opens to the end stop. It must stay open all that way

// ---- The link

constexpr uint32_t BAUD = 500000;
constexpr uint8_t WATCHDOG_MS = 30;  // `watchdog` in the rig

// ---- What follows from those

constexpr uint16_t TICK_HZ = 40000;  // a tick makes one step at most, and looks at the encoder
constexpr uint8_t LINE_MS = 5;       // a line that takes longer may be the ends of two
constexpr uint8_t LOST_COUNT_MS = 250;  // longer than the rig's `grace`, so that it trips
// Speeds are in um/s and accelerations in mm/s^2, so that a millisecond adds one to the other with no rounding.
constexpr int32_t SPEED_LIMIT = TOP_SPEED * 1e6 + 0.5, ACCEL_LIMIT = TOP_ACCEL * 1e3 + 0.5;
constexpr float RATE_PER_SPEED = 65536e-6 / (STEP_LENGTH * TICK_HZ);

static_assert(SPEED_LIMIT * RATE_PER_SPEED < 65535, "Over 40,000 steps a second: use fewer microsteps, or lower TOP_SPEED");
static_assert(TOP_SPEED * (0.003 + TOP_SPEED / (2 * TOP_ACCEL)) <= SWITCH_GAP,
              "The cart could not stop between a switch and the end: lower TOP_SPEED, or move the switches in");
static_assert(F_CPU % (8 * BAUD) == 0 && BAUD == 500000,
              "Keep BAUD at 500000: this clock cannot make 921600, and a frame does not fit a millisecond at 250000");
#if !defined(__AVR_ATmega328P__) || F_CPU != 16000000
#error "This sketch is for an ATmega328P at 16 MHz"
#endif

// One instruction each, where digitalRead() and digitalWrite() take microseconds.
#define IS_HIGH(pin) (((pin) < 8 ? PIND : (pin) < 14 ? PINB : PINC) & MASK(pin))
#define PORT_OF(pin) ((pin) < 8 ? PORTD : (pin) < 14 ? PORTB : PORTC)
#define MASK(pin) (1 << ((pin) < 8 ? (pin) : (pin) < 14 ? (pin) - 8 : (pin) - 14))

// ---- Steps and encoder counts

volatile uint16_t rate;  // 65536ths of a step each tick
volatile bool leftwards;
volatile uint8_t stepsMade, countsSeen, milliseconds;  // they wrap; the loop takes their differences
volatile bool countLost;
uint8_t encoderPhase;

// 0, 1, 2, 3 as the pole turns.
static inline __attribute__((always_inline)) uint8_t readEncoder() {
  uint8_t phase = 0;
  if (IS_HIGH(POLE_REVERSED ? ENCODER_B : ENCODER_A)) phase = 1;
  if (IS_HIGH(POLE_REVERSED ? ENCODER_A : ENCODER_B)) phase ^= 3;
  return phase;
}

// The encoder is polled, so a noisy one cannot starve the rest with interrupts.
ISR(TIMER2_COMPA_vect) {
  static uint16_t fraction;
  static int8_t stepDue;
  static uint8_t ticks;

  // The pulse was decided a tick ago, which gave the driver time to see the direction. It lasts for the work below.
  if (stepDue) PORT_OF(STEP) |= MASK(STEP);
  stepsMade += stepDue;

  const uint8_t phase = readEncoder(), moved = (phase - encoderPhase) & 3;
  encoderPhase = phase;
  if (moved == 1) countsSeen++;
  if (moved == 3) countsSeen--;
  if (moved == 2) countLost = true;

  if (++ticks == TICK_HZ / 1000) {
    ticks = 0;
    milliseconds++;
  }

  const uint16_t before = fraction;
  if (leftwards) {
    fraction -= rate;
    stepDue = fraction > before ? -1 : 0;
  } else {
    fraction += rate;
    stepDue = fraction < before ? 1 : 0;
  }

  PORT_OF(STEP) &= ~MASK(STEP);
  if (stepDue == (CART_REVERSED ? -1 : 1)) PORT_OF(DIRECTION) |= MASK(DIRECTION);
  if (stepDue == (CART_REVERSED ? 1 : -1)) PORT_OF(DIRECTION) &= ~MASK(DIRECTION);
}

// ---- Commands

constexpr uint8_t INBOX_SIZE = 64;
constexpr char DAMAGED = '?';
volatile char inbox[INBOX_SIZE];
volatile uint8_t inboxEnd, inboxStart;

// Serial would drop a byte without a word, and "U -1.000" would become "U 1.000". Here a loss leaves a mark.
ISR(USART_RX_vect) {
  static bool dropped;
  const bool damaged = UCSR0A & (_BV(FE0) | _BV(DOR0));
  const char received = UDR0;
  const uint8_t end = inboxEnd, next = (end + 1) % INBOX_SIZE;
  inbox[end] = damaged || dropped ? DAMAGED : received;
  dropped = next == inboxStart;
  if (!dropped) inboxEnd = next;
}

char line[sizeof "U -30.000"];  // one longer than any command, so an overlong line matches none
uint8_t lineLength, lineAge;
int32_t commanded;
uint8_t commandLife;  // ms until it brakes

static void obeyLine() {
  if (lineLength == 1 && line[0] == 'X') commandLife = 0;
  if (lineLength < 7 || line[0] != 'U' || line[1] != ' ') return;
  const uint8_t first = line[2] == '-' ? 3 : 2, point = lineLength - 4;
  if (point <= first || point > first + 2 || line[point] != '.') return;
  uint8_t whole = 0;
  uint16_t thousandths = 0;
  for (uint8_t i = first; i < lineLength; i++) {
    const uint8_t digit = line[i] - '0';
    if (i != point && digit > 9) return;
    if (i < point) whole = whole * 10 + digit;
    if (i > point) thousandths = thousandths * 10 + digit;
  }
  const int32_t size = min(whole * 1000L + thousandths, ACCEL_LIMIT);
  commanded = line[2] == '-' ? -size : size;
  commandLife = WATCHDOG_MS;
}

static void receiveByte() {
  if (inboxStart == inboxEnd) return;
  const char received = inbox[inboxStart];
  inboxStart = (inboxStart + 1) % INBOX_SIZE;
  if (received == '\n' || received == '\r') {
    if (lineAge <= LINE_MS) obeyLine();
    lineLength = lineAge = 0;
  } else if (lineLength < sizeof line) {
    line[lineLength++] = received;
  }
}

// ---- Motion

int32_t speed;
bool onLeft, onRight;

// A switch changes when two readings in a row agree, so that a spike from the motor is not taken for home.
static void readSwitches() {
  static bool leftBefore, rightBefore;
  const bool left = IS_HIGH(LEFT_SWITCH), right = IS_HIGH(RIGHT_SWITCH);
  if (left == leftBefore) onLeft = left;
  if (right == rightBefore) onRight = right;
  leftBefore = left;
  rightBefore = right;
}

static void accelerate() {
  if (commandLife) commandLife--;
  const int32_t lowest = onLeft ? 0 : -SPEED_LIMIT, highest = onRight ? 0 : SPEED_LIMIT;
  const int32_t asked = commandLife ? speed + commanded : 0;
  const int32_t change = constrain(asked, lowest, highest) - speed;
  speed += constrain(change, -ACCEL_LIMIT, ACCEL_LIMIT);
  const uint16_t newRate = labs(speed) * RATE_PER_SPEED + 0.5;
  ATOMIC_BLOCK(ATOMIC_FORCEON) {
    rate = newRate;
    leftwards = speed < 0;
  }
}

// ---- Frames

int32_t travel, turn;
uint8_t turnDoubt;  // ms for which the angle is still reported as bad
char frame[sizeof "S -2147483648 -2147483648 -1\n"];
uint8_t frameLength, frameSent;

static void sendByte() {
  if (frameSent < frameLength && (UCSR0A & _BV(UDRE0))) UDR0 = frame[frameSent++];
}

static void put(char letter) {
  frame[frameLength++] = letter;
  sendByte();
}

// By subtraction: this chip has no divider, and dividing out two long numbers would take most of the millisecond.
static void putNumber(int32_t number) {
  static const uint32_t POWERS[] = {1000000000, 100000000, 10000000, 1000000, 100000, 10000, 1000, 100, 10};
  put(' ');
  if (number < 0) put('-');
  const uint32_t size = number < 0 ? -uint32_t(number) : number;
  uint32_t rest = size;
  for (const uint32_t power : POWERS) {
    if (size < power) continue;
    char digit = '0';
    for (; rest >= power; rest -= power) digit++;
    put(digit);
  }
  put('0' + rest);
}

static void count() {
  static uint8_t stepsBefore, countsBefore;
  const int8_t steps = stepsMade - stepsBefore, counts = countsSeen - countsBefore;
  stepsBefore += steps;
  countsBefore += counts;
  travel += steps;
  turn += counts;
  if (turnDoubt) turnDoubt--;
  if (countLost) {
    countLost = false;
    turnDoubt = LOST_COUNT_MS;
  }
}

static void report() {
  if (frameSent < frameLength) return;  // hil copes with a lost frame, and not with two run together
  frameLength = frameSent = 0;
  put('S');
  putNumber(travel);
  if (turnDoubt) {
    for (const char *letter = " nan"; *letter; letter++) put(*letter);
  } else {
    putNumber(turn);
  }
  put(' ');
  if (onLeft && !onRight) put('-');
  put('0' + onLeft + onRight);
  put('\n');
}

void setup() {
  pinMode(ENCODER_A, INPUT_PULLUP);
  pinMode(ENCODER_B, INPUT_PULLUP);
  pinMode(LEFT_SWITCH, INPUT_PULLUP);
  pinMode(RIGHT_SWITCH, INPUT_PULLUP);
  pinMode(STEP, OUTPUT);
  pinMode(DIRECTION, OUTPUT);
  pinMode(ENABLE, OUTPUT);
  delayMicroseconds(1000);  // for the pull-ups to charge the cables
  encoderPhase = readEncoder();
  readSwitches();

  UCSR0A = _BV(U2X0);
  UCSR0C = _BV(UCSZ01) | _BV(UCSZ00);
  UBRR0 = F_CPU / (8 * BAUD) - 1;
  UCSR0B = _BV(RXEN0) | _BV(TXEN0) | _BV(RXCIE0);

  TIMSK0 = 0;  // its interrupt would delay steps
  TCCR2B = 0;
  TCCR2A = _BV(WGM21);
  TCNT2 = 0;
  OCR2A = F_CPU / 8 / TICK_HZ - 1;
  TCCR2B = _BV(CS21);
  TIMSK2 = _BV(OCIE2A);
}

void loop() {
  static uint8_t done;
  receiveByte();
  sendByte();
  if (done == milliseconds) return;
  done++;
  if (lineLength && lineAge <= LINE_MS) lineAge++;
  count();
  readSwitches();
  accelerate();
  report();
}
