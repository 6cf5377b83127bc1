# A worker that speaks the protocol itself, and needs nothing of roundoff's:
#   roundoff run --backend 'exec:perl examples/backend/neg.pl' -k neg/
use strict;
use JSON::PP;

open(my $requests, '<&=', 3) or die;
open(my $replies, '>&=', 4) or die;
open(my $memory, '+<&=', 5) or die;

sub reply { syswrite $replies, encode_json(shift) . "\n" }

sub go_to {
    my ($copy, $place, $shape, $element) = @_;
    my $offset = $place->{offset};
    for my $axis (reverse 0 .. $#$shape) {
        $offset += $element % $shape->[$axis] * $place->{strides}[$axis];
        $element = int($element / $shape->[$axis]);
    }
    sysseek $memory, $copy + $place->{storage} + 4 * $offset, 0;
}

readline $requests;
reply { protocol => 1, name => 'perl', operators => ['neg'], dtypes => ['float32'] };

while (my $line = readline $requests) {
    my $request = decode_json $line;
    my $shape = $request->{values}[0]{shape};
    my $count = 1;
    $count *= $_ for @$shape;
    for my $copy (map { $_ * $request->{period} } 0 .. $request->{threads} - 1) {
        for my $element (0 .. $count - 1) {
            go_to $copy, $request->{inputs}[0], $shape, $element;
            sysread $memory, my $bytes, 4;
            go_to $copy, $request->{outputs}[0], $shape, $element;
            syswrite $memory, pack('L', unpack('L', $bytes) ^ 0x80000000);
        }
    }
    reply { status => 'ran', implementation => 'sign bit' };
}
