/* Many ticks of a multirotor under the simulator's loops, in one call. ../../vehicle/control.py and physics.py are
   the reference; the body is integrated as PyBullet does it, and tests hold the two together. */
#include <math.h>

#include "kernel.h"

enum { MAX_ROTORS = 16 };

typedef struct {
    double most_thrust, x, y, reaction, mixer[4];
} Rotor;

typedef struct {
    double dt, gravity, mass, inertia[3], drag[3], motor_response;
    double velocity_gain, velocity_integral_gain, most_velocity_integral, most_vertical, most_lean, attitude_gain;
    double rate_gains[3], rate_integral_gain, most_rate_integral, rate_damping;
    double rotor_count;
    Rotor rotors[MAX_ROTORS];
} Craft;

typedef struct {
    double position[3], quaternion[4], axes[3][3], velocity[3], rates[3], yaw, yaw_rate;
    double velocity_integral[3], rate_integral[3], previous_rates[3], rotor_speeds[MAX_ROTORS];
} Flight;

static inline double within(double value, double low, double high) {
    return value < low ? low : value > high ? high : value;
}
static inline double dot(const double a[3], const double b[3]) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/* Returns the thrust. */
static double velocity_loop(const Craft *c, Flight *f, const double command[4], double rates[3]) {
    double cosine = cos(f->yaw), sine = sin(f->yaw), push[3];
    const double wanted[3] = {cosine * command[0] - sine * command[1], sine * command[0] + cosine * command[1],
                              command[2]};
    for (int k = 0; k < 3; k++) {
        double error = wanted[k] - f->velocity[k], *integral = &f->velocity_integral[k];
        *integral = within(*integral + c->velocity_integral_gain * c->dt * error, -c->most_velocity_integral,
                           c->most_velocity_integral);
        push[k] = c->velocity_gain * error + *integral + c->drag[k] / c->mass * f->velocity[k];
    }
    push[2] = c->gravity + within(push[2], -c->most_vertical, c->most_vertical);
    double excess_tilt = sqrt(push[0] * push[0] + push[1] * push[1]) / (c->most_lean * push[2]);
    if (excess_tilt > 1) push[0] /= excess_tilt, push[1] /= excess_tilt;
    double lean_gain = c->attitude_gain / sqrt(dot(push, push));
    for (int k = 0; k < 3; k++) rates[k] = f->axes[k][2] * command[3];
    rates[0] -= lean_gain * dot(f->axes[1], push), rates[1] += lean_gain * dot(f->axes[0], push);
    return c->mass * fmax(dot(f->axes[2], push), 0);
}

/* From the wanted thrust and rates, through the mixer and the motors, to the rotors' torque. Returns their lift. */
static double rate_loop(const Craft *c, Flight *f, double thrust, const double rates[3], double torque[3]) {
    double wanted[3], lift = 0;
    for (int k = 0; k < 3; k++) {
        double error = rates[k] - f->rates[k], *integral = &f->rate_integral[k];
        *integral =
            within(*integral + c->rate_integral_gain * c->dt * error, -c->most_rate_integral, c->most_rate_integral);
        double damping = c->rate_damping / c->dt * (f->rates[k] - f->previous_rates[k]);
        wanted[k] = c->inertia[k] * (c->rate_gains[k] * error + *integral - damping);
        f->previous_rates[k] = f->rates[k], torque[k] = 0;
    }
    for (int i = 0; i < (int)c->rotor_count; i++) {
        const Rotor *rotor = &c->rotors[i];
        double *speed = &f->rotor_speeds[i];
        *speed +=
            c->motor_response * (sqrt(within(rotor->mixer[0] * thrust + dot(rotor->mixer + 1, wanted), 0, 1)) - *speed);
        double force = rotor->most_thrust * *speed * *speed;
        lift += force, torque[0] += rotor->y * force, torque[1] -= rotor->x * force,
            torque[2] += rotor->reaction * force;
    }
    return lift;
}

/* About an axis that is fixed in the body, by a rotation vector. */
static void turn(Flight *f, const double vector[3]) {
    double angle = sqrt(dot(vector, vector)), scale = angle > 1e-8 ? sin(angle / 2) / angle : 0.5, *q = f->quaternion;
    double a = scale * vector[0], b = scale * vector[1], c = scale * vector[2], d = cos(angle / 2);
    double x = q[3] * a + q[0] * d + q[1] * c - q[2] * b, y = q[3] * b + q[1] * d + q[2] * a - q[0] * c;
    double z = q[3] * c + q[2] * d + q[0] * b - q[1] * a, w = q[3] * d - q[0] * a - q[1] * b - q[2] * c;
    double per_length = 1 / sqrt(x * x + y * y + z * z + w * w);
    q[0] = x *= per_length, q[1] = y *= per_length, q[2] = z *= per_length, q[3] = w *= per_length;
    const double axes[3][3] = {{1 - 2 * (y * y + z * z), 2 * (x * y + w * z), 2 * (x * z - w * y)},
                               {2 * (x * y - w * z), 1 - 2 * (x * x + z * z), 2 * (y * z + w * x)},
                               {2 * (x * z + w * y), 2 * (y * z - w * x), 1 - 2 * (x * x + y * y)}};
    memcpy(f->axes, axes, sizeof axes);
    int largest = axes[0][0] < axes[1][1] ? 1 + (axes[1][1] < axes[2][2]) : 2 * (axes[0][0] < axes[2][2]);
    if (q[axes[0][0] + axes[1][1] + axes[2][2] > 0 ? 3 : largest] < 0) /* PyBullet's choice of sign */
        for (int k = 0; k < 4; k++) q[k] = -q[k];
}

static void move(const Craft *c, Flight *f, double lift, const double torque[3], const double wind[3]) {
    double air[3], force[3], momentum[3], spin[3];
    for (int k = 0; k < 3; k++) air[k] = f->velocity[k] - wind[k], momentum[k] = c->inertia[k] * f->rates[k];
    for (int k = 0; k < 3; k++) {
        int next = (k + 1) % 3, last = (k + 2) % 3;
        force[k] = (k == 2) * lift - c->drag[k] * dot(f->axes[k], air);
        double gyroscopic = f->rates[next] * momentum[last] - f->rates[last] * momentum[next];
        spin[k] = f->rates[k] + c->dt * (torque[k] - gyroscopic) / c->inertia[k];
    }
    for (int k = 0; k < 3; k++) {
        double pull = f->axes[0][k] * force[0] + f->axes[1][k] * force[1] + f->axes[2][k] * force[2];
        f->velocity[k] += c->dt * (pull / c->mass - (k == 2) * c->gravity);
        f->position[k] += c->dt * f->velocity[k];
        f->rates[k] = spin[k], spin[k] *= c->dt;
    }
    turn(f, spin);
    f->yaw = atan2(f->axes[0][1], f->axes[0][0]);
    f->yaw_rate = f->rates[0] * f->axes[0][2] + f->rates[1] * f->axes[1][2] + f->rates[2] * f->axes[2][2];
}

/* Fills flights[1] to flights[ticks] from flights[0]. `inputs` are the command and then the wind. */
EXPORT void rotorcraft_fly(const Craft *craft, const double inputs[7], Flight *flights, int ticks) {
    for (Flight *f = flights + 1; f <= flights + ticks; f++) {
        double rates[3], torque[3];
        *f = f[-1];
        double thrust = velocity_loop(craft, f, inputs, rates), lift = rate_loop(craft, f, thrust, rates, torque);
        move(craft, f, lift, torque, inputs + 4);
    }
}
